// SPDX-License-Identifier: MIT
/* Keeps the identity and the kernel's peer list in step with their files. */
#include <errno.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "config/folder.h"
#include "config/identity.h"
#include "config/peers.h"
#include "daemon.h"

static bool use_identity(struct daemon *daemon, EVP_PKEY *identity)
{
	char text[KEY_TEXT_SIZE];

	if (!identity)
		return false;
	if (!daemon->identity || EVP_PKEY_eq(daemon->identity, identity) != 1)
		say("this host's key is %s", identity_format(identity, text));
	EVP_PKEY_free(daemon->identity);
	daemon->identity = identity;
	return true;
}

static void reload_identity(struct daemon *daemon)
{
	if (!use_identity(daemon, identity_load(daemon->folder, IDENTITY_FILE)))
		say("the previous identity stays in use");
}

/*
 * Once running, it must not wait for the lock, and a missing file is a mistake
 * or an editor at work.  In a read-only folder there is no lock, nor a writer.
 */
static int load_peers(struct daemon *daemon, bool running)
{
	int lock = peers_lock(daemon->folder, LOCK_SH | (running ? LOCK_NB : 0)), ret;
	struct peers peers;

	if (lock < 0 && errno == EWOULDBLOCK)
		return evtimer_add(daemon->peers_retry, RETRY_DELAY);
	evtimer_del(daemon->peers_retry);
	ret = peers_read(&peers, daemon->folder, running) ?:
	      peers_send(&peers, &daemon->kernel.nl);
	if (!ret)
		say("loaded the peer list");
	peers_free(&peers);
	if (lock >= 0)
		close(lock);
	/* That exchange may have passed over an event. */
	kernel_expect_work(&daemon->kernel);
	return ret;
}

static void reload_peers(int fd, short what, void *daemon)
{
	if (load_peers(daemon, true))
		say("the previous peer list stays in force");
}

/* The watch comes first, so that no change falls between it and the reading. */
void settings_load(struct daemon *daemon)
{
	daemon->peers_retry = must(evtimer_new(daemon->base, reload_peers, daemon));
	daemon->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	if (daemon->inotify < 0 ||
	    inotify_add_watch(daemon->inotify, daemon->folder,
			      IN_CLOSE_WRITE | IN_MOVED_TO | IN_ONLYDIR) < 0)
		die("cannot watch %s: %m", daemon->folder);
	if (!use_identity(daemon, identity_obtain(daemon->folder, IDENTITY_FILE)) ||
	    load_peers(daemon, false))
		exit(EXIT_FAILURE);
}

void settings_reload(int signal, short what, void *daemon)
{
	reload_identity(daemon);
	reload_peers(-1, what, daemon);
}

static bool concerns(const struct inotify_event *event, const char *name)
{
	return event->mask & IN_Q_OVERFLOW || (event->len && !strcmp(event->name, name));
}

void settings_poll(int inotify, short what, void *arg)
{
	[[gnu::aligned(sizeof(int))]] char events[4096];
	const struct inotify_event *event;
	bool identity = false, peers = false;
	struct daemon *daemon = arg;
	ssize_t len, at;

	while ((len = read(inotify, events, sizeof(events))) > 0) {
		for (at = 0; at < len; at += sizeof(*event) + event->len) {
			event = (const void *)(events + at);
			identity |= concerns(event, IDENTITY_FILE);
			peers |= concerns(event, PEERS_FILE);
			if (event->mask & IN_IGNORED)
				say("%s is gone; restart npampd to follow changes again",
				    daemon->folder);
		}
	}
	if (identity)
		reload_identity(daemon);
	if (peers || evtimer_pending(daemon->peers_retry, NULL))
		reload_peers(-1, what, daemon);
}
