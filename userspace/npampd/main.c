// SPDX-License-Identifier: MIT
/* npampd: runs the handshakes of AF_NPAMP connections between hosts. */
#include <errno.h>
#include <getopt.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "config/folder.h"
#include "daemon.h"
#include "tls.h"

#define EXIT_USAGE	2
/* New connections and those in progress take turns, so many at a time. */
#define BATCH		16
#define RETRY_MS	50

static const char usage[] =
	"Usage: npampd [--config DIR]\n"
	"\n"
	"Runs TLS and the N-PAMP handshake for this network namespace's AF_NPAMP\n"
	"sockets, and gives each connection back to the kernel.  It stays in the\n"
	"foreground and logs to standard error.  Stopping it disturbs no open\n"
	"association.\n"
	"\n"
	"  --config DIR  the folder with identity.pem and peers, whose changes apply\n"
	"                at once; the default is $NPAMP_CONFIG, or /etc/npamp\n"
	"  --version\n";

static const char *parse_arguments(int argc, char **argv)
{
	static const struct option options[] = {
		{ "config", required_argument, NULL, 'c' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'v' },
		{}
	};
	const char *folder = folder_default();
	int option;

	while ((option = getopt_long(argc, argv, "h", options, NULL)) == 'c')
		folder = optarg;
	if (option == -1 && optind == argc)
		return folder;
	if (option == 'v')
		printf("npampd %s (%s)\n", NPAMP_VERSION, OpenSSL_version(OPENSSL_VERSION));
	else
		fputs(usage, option == 'h' ? stdout : stderr);
	exit(option == 'v' || option == 'h' ? EXIT_SUCCESS : EXIT_USAGE);
}

static int open_signals(void)
{
	sigset_t set;

	signal(SIGPIPE, SIG_IGN);
	sigemptyset(&set);
	sigaddset(&set, SIGHUP);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	sigprocmask(SIG_BLOCK, &set, NULL);
	return signalfd(-1, &set, SFD_CLOEXEC);
}

/* Returns whether to go on. */
static bool take_signal(struct daemon *daemon, int signals)
{
	struct signalfd_siginfo info;

	if (read(signals, &info, sizeof(info)) < 0 || info.ssi_signo != SIGHUP)
		return false;
	settings_reload(daemon);
	return true;
}

static void watch(struct daemon *daemon, int fd, void *source)
{
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = source };

	if (epoll_ctl(daemon->epoll, EPOLL_CTL_ADD, fd, &event))
		die("cannot wait for events: %m");
}

static int accept_one(struct daemon *daemon)
{
	struct offer offer;
	int err = kernel_accept(&daemon->kernel, &offer);

	if (err)
		return err;
	/* A connection made after a rotation must get the new identity. */
	settings_poll(daemon);
	connection_start(daemon, &offer);
	return 0;
}

/* Returns false after a failure that may pass, such as too many open files. */
static bool take_some(struct daemon *daemon, int (*take)(struct daemon *daemon))
{
	int err = 0;

	for (int i = 0; i < BATCH && !err; i++)
		err = take(daemon);
	if (err == -EAGAIN)
		return true;
	if (err)
		service_complain("cannot take work from the kernel: %s", daemon->kernel.nl.error);
	daemon->kernel.ready = true;
	return !err;
}

static bool take_work(struct daemon *daemon)
{
	bool accepted;

	if (!daemon->kernel.ready)
		return true;
	daemon->kernel.ready = false;
	accepted = take_some(daemon, accept_one);
	return take_some(daemon, rekem_serve) && accepted;
}

static int next_timeout(const struct daemon *daemon, bool stuck)
{
	if (daemon->kernel.ready && !stuck)
		return 0;
	return stuck || daemon->peers_stale ? RETRY_MS : -1;
}

static void run(struct daemon *daemon, int *signals)
{
	struct epoll_event events[BATCH];
	bool running = true;

	while (running) {
		bool stuck = !take_work(daemon);
		int count = epoll_wait(daemon->epoll, events, BATCH, next_timeout(daemon, stuck));

		if (count < 0 && errno != EINTR)
			die("cannot wait for events: %m");
		if (daemon->peers_stale)
			settings_poll(daemon);
		for (int i = 0; i < count; i++) {
			void *source = events[i].data.ptr;

			if (source == signals)
				running = take_signal(daemon, *signals);
			else if (source == &daemon->kernel)
				kernel_read_events(&daemon->kernel);
			else if (source == &daemon->inotify)
				settings_poll(daemon);
			else
				connection_step(daemon, source);
		}
	}
}

int main(int argc, char **argv)
{
	struct daemon daemon = { .folder = parse_arguments(argc, argv) };
	int signals = open_signals(), err;

	if (folder_create(daemon.folder) || folder_claim(daemon.folder))
		return EXIT_FAILURE;
	service_confine(daemon.folder);
	daemon.tls = crypto_init() ? tls_context_new() : NULL;
	if (!daemon.tls)
		die("OpenSSL lacks an algorithm of TLS 1.3 or of the Standard profile");

	/* First, so that a second daemon cannot replace the peer list. */
	err = kernel_attach(&daemon.kernel);
	if (err == -EBUSY)
		die("another npampd runs in this network namespace");
	if (err)
		die("%s", daemon.kernel.nl.error);
	settings_load(&daemon);

	daemon.epoll = epoll_create1(EPOLL_CLOEXEC);
	watch(&daemon, signals, &signals);
	watch(&daemon, nl_socket_get_fd(daemon.kernel.nl.sock), &daemon.kernel);
	watch(&daemon, daemon.inotify, &daemon.inotify);
	service_ready();
	run(&daemon, &signals);

	connections_drop(&daemon);
	netlink_close(&daemon.kernel.nl);
	EVP_PKEY_free(daemon.identity);
	SSL_CTX_free(daemon.tls);
	return 0;
}
