// SPDX-License-Identifier: MIT
/* npampctl serve: the listener, its clients and the event loop. */
#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "serve.h"

#define DEFAULT_JOBS	256
#define TURN_MESSAGES	256	/* from one client, before the next has its turn */
#define UNWRITTEN_MAX	(2 * NPAMP_MAX_FRAME)
#define ACCEPT_REST_MS	100

enum { FD_SIGNALS, FD_LISTENER, FD_CLIENTS };

static struct service service = { .max_jobs = DEFAULT_JOBS };
static struct client *clients;
static size_t client_count;

bool refuse(struct npamp_conn *conn, __s64 exchange, const char *text)
{
	struct npamp_message failure = {
		.kind = NPAMP_FAILED, .exchange = exchange, .body = npamp_str(text)
	};

	say("%s", text);
	if (exchange)
		npamp_send(conn, &failure, NULL);
	return false;
}

bool answer(struct npamp_conn *conn, const struct npamp_message *msg)
{
	struct npamp_failure why;

	if (npamp_send(conn, msg, &why) >= 0)
		return true;
	if (why.reason == NPAMP_R_CANCELLED || why.reason == NPAMP_R_NO_EXCHANGE)
		return false;
	return refuse(conn, msg->exchange, why.text);
}

static const char *parse_arguments(int argc, char **argv)
{
	static const struct option options[] = {
		{ "proto", required_argument, NULL, 'p' },
		{ "echo", no_argument, NULL, 'e' },
		{ "exec", required_argument, NULL, 'x' },
		{ "max-effect", required_argument, NULL, 'm' },
		{ "td", required_argument, NULL, 'd' },
		{ "jobs", required_argument, NULL, 'j' },
		{ "stream", no_argument, NULL, 's' },
		{ "cgi", no_argument, NULL, 'c' },
		{ "resumable", no_argument, NULL, 'r' },
		{}
	};
	struct npamp_things *things = NULL;
	const char *address;
	bool echo = false;
	int option;

	while ((option = next_option(argc, argv, options)) != -1) {
		if (option == 'p')
			service.options.protocol = optarg;
		else if (option == 'x')
			service.command = optarg;
		else if (option == 'm')
			service.options.max_effect = parse_effect("--max-effect", optarg,
								  NPAMP_EFFECT_READ_ONLY);
		else if (option == 'd')
			load_description(&things, optarg);
		else if (option == 'j')
			service.max_jobs = parse_number("--jobs", optarg, UINT16_MAX);
		echo |= option == 'e';
		service.stream |= option == 's';
		service.cgi |= option == 'c';
		service.resumable |= option == 'r';
	}
	service.options.things = things;

	address = *operands(argc, argv, 1, 1);
	parse_address(address);
	if (!service.options.protocol)
		usage_error("serve needs --proto, such as nlip or lmos");
	if (echo == !!service.command)
		usage_error("serve needs either --echo or --exec COMMAND");
	if (echo && (service.stream || service.cgi))
		usage_error("--stream and --cgi are for --exec");
	return address;
}

static int start_listening(const char *address)
{
	struct sockaddr_npamp addr;
	socklen_t len = sizeof(addr);
	char text[NPAMP_ADDRESS_SIZE];
	struct npamp_failure why;
	int fd;

	service.carriage = npamp_carriage(service.options.protocol, &why);
	if (service.carriage < 0)
		die("%s: %s", service.options.protocol, why.text);
	if (service.options.things && service.carriage != NPAMP_CLASS_LMOS)
		usage_error("--td is for LMOS");
	fd = npamp_listen(address, &service.options, &why);
	if (fd < 0)
		die("%s", why.text);
	if (getsockname(fd, (struct sockaddr *)&addr, &len))
		die("cannot read the address: %m");
	say("listening on %s", npamp_address_format(&addr, text));
	return fd;
}

/* Returns false when the listener should rest, as for want of descriptors. */
static bool accept_client(int listener)
{
	struct npamp_failure why;
	struct npamp_conn *conn = npamp_accept(listener, &service.options, &why);
	struct client *client;

	if (!conn && why.sys_errno != EAGAIN)
		say("cannot accept a client: %s", why.text);
	if (!conn)
		return why.sys_errno == EAGAIN;
	client = must(malloc(sizeof(*client)));
	*client = (struct client){ .next = clients, .conn = conn };
	clients = client;
	client_count++;
	return true;
}

static void drop_client(struct client **link)
{
	struct client *client = *link;

	*link = client->next;
	client_count--;
	jobs_abandon(client);
	npamp_close(client->conn);
	free(client);
}

/* Returns false when the client has gone. */
static bool serve_client(struct client *client)
{
	const struct npamp_message *msg;

	for (int i = 0; i < TURN_MESSAGES; i++) {
		int got = npamp_next(client->conn, &msg, 0, NULL);

		if (got <= 0)
			return got == -EAGAIN;
		if (msg->kind == NPAMP_FAILED)
			say("%s", msg->failure->text);
		(service.command ? jobs_handle : echo_handle)(&service, client, msg);
		npamp_pause(client->conn, client->unwritten > UNWRITTEN_MAX);
	}
	return true;
}

static int watch_clients(struct pollfd *fds, int timeout)
{
	for (struct client *client = clients; client; client = client->next) {
		int ms;

		npamp_pause(client->conn, client->unwritten > UNWRITTEN_MAX);
		ms = npamp_pollfd(client->conn, fds++);
		client->ready = ms >= 0;
		if (ms >= 0 && (timeout < 0 || ms < timeout))
			timeout = ms;
	}
	return timeout;
}

static void run_clients(const struct pollfd *fds)
{
	for (struct client **link = &clients; *link; fds++) {
		if ((fds->revents || (*link)->ready) && !serve_client(*link))
			drop_client(link);
		else
			link = &(*link)->next;
	}
}

static int catch_signals(void)
{
	sigset_t signals;
	int fd;

	/* A command may close its input without reading it. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	fd = signalfd(-1, &signals, SFD_CLOEXEC);
	if (fd < 0)
		die("cannot watch for signals: %m");
	return fd;
}

static int serve_run(int argc, char **argv)
{
	const char *address = parse_arguments(argc, argv);
	int signals = catch_signals(), listener = start_listening(address);
	struct pollfd *fds = NULL;
	bool accepting = true;

	do {
		size_t first_job = FD_CLIENTS + client_count;
		size_t count = first_job + JOB_FDS * jobs_count();
		int timeout;

		fds = must(reallocarray(fds, count, sizeof(*fds)));
		fds[FD_SIGNALS] = (struct pollfd){ .fd = signals, .events = POLLIN };
		fds[FD_LISTENER] = (struct pollfd){ .fd = listener, .events = accepting * POLLIN };
		timeout = watch_clients(fds + FD_CLIENTS, accepting ? -1 : ACCEPT_REST_MS);
		jobs_watch(fds + first_job);
		if (poll(fds, count, timeout) < 0 && errno != EINTR)
			die("cannot wait for clients: %m");

		jobs_run(fds + first_job);
		run_clients(fds + FD_CLIENTS);
		accepting = !fds[FD_LISTENER].revents || accept_client(listener);
	} while (!fds[FD_SIGNALS].revents);

	while (clients)
		drop_client(&clients);
	free(fds);
	return 0;
}

COMMAND(serve) = {
	.name = "serve",
	.summary = "answer requests, by echo or with a program",
	.help =
	"Usage: npampctl serve ADDRESS --proto NAME --echo [OPTIONS]\n"
	"       npampctl serve ADDRESS --proto NAME --exec COMMAND [OPTIONS]\n"
	"\n"
	"Says \"listening on ADDRESS\" on standard error once clients can connect,\n"
	"and serves them all at once until SIGINT or SIGTERM.\n"
	"\n"
	"  --echo              answer each message with itself\n"
	"  --exec COMMAND      run it in sh for each request, with the message on its\n"
	"                      input; its output is the reply, unless it fails\n"
	"  --stream            send that output as it comes\n"
	"  --cgi               that output begins with HTTP headers, such as Status\n"
	"  --jobs N            how many commands may run at once (256)\n"
	"  --max-effect EFFECT the most that is accepted (non_idempotent_write)\n"
	"  --td FILE           refuse LMOS actions labelled below this description\n"
	"  --resumable         keep events, so that a client can resume a stream\n"
	"\n"
	"COMMAND has NPAMP_METHOD, NPAMP_EFFECT, NPAMP_SCOPE and NPAMP_CONTENT_TYPE in\n"
	"its environment.  In an NLIP session, each line in or out is one message.  On\n"
	"LMOS it prints whole messages, or just a value to answer with.\n"
	"\n"
	"Examples:\n"
	"  npampctl serve @echo --proto nlip --echo\n"
	"  npampctl serve @agent --proto nlip --exec 'python3 agent.py'\n"
	"  npampctl serve @clock --proto lmos --td clock.td.json --exec date\n",
	.run = serve_run,
};
