// SPDX-License-Identifier: MIT
/* npampd: runs the handshakes of AF_NPAMP connections between hosts. */
#include <errno.h>
#include <getopt.h>
#include <signal.h>

#include "config/folder.h"
#include "daemon.h"
#include "tls.h"

#define EXIT_USAGE	2
/* New connections and those in progress take turns, so many at a time. */
#define BATCH		16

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

static int accept_one(struct daemon *daemon)
{
	struct offer offer;
	int err = kernel_accept(&daemon->kernel, &offer);

	if (err)
		return err;
	/* A connection made after a rotation must get the new identity. */
	settings_poll(daemon->inotify, EV_READ, daemon);
	connection_start(daemon, &offer);
	return 0;
}

static int take_some(struct daemon *daemon, int (*take)(struct daemon *daemon))
{
	int err = 0;

	for (int i = 0; i < BATCH && !err; i++)
		err = take(daemon);
	if (err && err != -EAGAIN)
		service_complain("cannot take work from the kernel: %s", daemon->kernel.nl.error);
	return err;
}

static void take_work(int fd, short what, void *arg)
{
	struct daemon *daemon = arg;
	int accepted = take_some(daemon, accept_one), served = take_some(daemon, rekem_serve);

	/* A failure, such as too many open files, may pass. */
	if (!accepted || !served)
		kernel_expect_work(&daemon->kernel);
	else if (accepted != -EAGAIN || served != -EAGAIN)
		evtimer_add(daemon->kernel.work, RETRY_DELAY);
}

static void stop(int signal, short what, void *base)
{
	event_base_loopbreak(base);
}

static void watch(struct daemon *daemon, int source, short what, event_callback_fn fn, void *arg)
{
	if (event_add(must(event_new(daemon->base, source, what | EV_PERSIST, fn, arg)), NULL))
		die("cannot wait for events: %m");
}

int main(int argc, char **argv)
{
	static struct daemon daemon;
	int err;

	daemon.folder = parse_arguments(argc, argv);
	daemon.base = must(event_base_new());
	daemon.kernel.work = must(evtimer_new(daemon.base, take_work, &daemon));
	signal(SIGPIPE, SIG_IGN);
	watch(&daemon, SIGHUP, EV_SIGNAL, settings_reload, &daemon);
	watch(&daemon, SIGINT, EV_SIGNAL, stop, daemon.base);
	watch(&daemon, SIGTERM, EV_SIGNAL, stop, daemon.base);

	if (folder_create(daemon.folder) || folder_claim(daemon.folder))
		return EXIT_FAILURE;
	service_confine(daemon.folder);
	daemon.tls = crypto_init() ? tls_context_new() : NULL;
	if (!daemon.tls)
		die("OpenSSL lacks an algorithm of TLS 1.3 or of the Standard profile");

	/* This comes first, so that a second daemon cannot replace the peer list. */
	err = kernel_attach(&daemon.kernel);
	if (err == -EBUSY)
		die("another npampd runs in this network namespace");
	if (err)
		die("%s", daemon.kernel.nl.error);
	settings_load(&daemon);

	watch(&daemon, nl_socket_get_fd(daemon.kernel.nl.sock), EV_READ, kernel_read_events,
	      &daemon.kernel);
	watch(&daemon, daemon.inotify, EV_READ, settings_poll, &daemon);
	service_ready();
	/* The kernel fails the handshakes in progress when our netlink socket closes. */
	if (event_base_dispatch(daemon.base))
		die("cannot wait for events: %m");
	return 0;
}
