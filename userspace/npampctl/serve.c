// SPDX-License-Identifier: MIT
/* npampctl serve: the listener and its clients. */
#include <errno.h>
#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/service.h"
#include "serve.h"

#define DEFAULT_JOBS	256
/* A client has no room while its jobs have more than these. */
#define UNWRITTEN_MAX	(2 * NPAMP_MAX_FRAME)
#define WAITING_MAX	8
/* Past this it is not even read in search of a cancel. */
#define UNWRITTEN_LIMIT	(2 * UNWRITTEN_MAX)
#define FIRST_REST_MS	250
/* Clients leave these to the commands, which would otherwise wait for ever. */
#define SPARE_FDS	32
#define ACCEPT_REST_MS	100
#define MAX_LISTENERS	16

struct service service = { .max_jobs = DEFAULT_JOBS };
static LIST_HEAD(, client) clients;
static long client_count, max_clients;
static struct event *listeners[MAX_LISTENERS], *listeners_rest;
static int listener_count;

bool client_refuse(struct client *client, __s64 exchange, const char *text)
{
	struct npamp_message failure = {
		.kind = NPAMP_FAILED, .exchange = exchange, .body = npamp_str(text)
	};

	service_complain("%s", text);
	if (exchange)
		npamp_send(client->watch.conn, &failure, NULL);
	return false;
}

bool client_send(struct client *client, const struct npamp_message *msg)
{
	struct npamp_failure why;

	if (npamp_send(client->watch.conn, msg, &why) >= 0)
		return true;
	if (why.reason == NPAMP_R_CANCELLED || why.reason == NPAMP_R_NO_EXCHANGE)
		return false;
	return client_refuse(client, msg->exchange, why.text);
}

void client_wake(struct client *client)
{
	event_active(client->watch.timer, 0, 0);
}

static bool client_has_room(const struct client *client)
{
	return client->unwritten <= UNWRITTEN_MAX && client->waiting < WAITING_MAX;
}

/*
 * A cancel may be what makes room, and may lie behind a request.  So a client without
 * room is read until it has sent more work, and again each time its wait has doubled.
 */
static bool client_may_read(struct client *client)
{
	if (!client_has_room(client))
		return !evtimer_pending(client->rest, NULL) &&
		       client->unwritten <= UNWRITTEN_LIMIT;
	if (client->rest_ms)
		event_del(client->rest);
	client->rest_ms = 0;
	return true;
}

static void client_handle(struct client *client, const struct npamp_message *msg)
{
	bool is_work = msg->kind == NPAMP_REQUEST || msg->kind == NPAMP_NOTIFY ||
		       msg->kind == NPAMP_EVENT;

	if (is_work && !client_has_room(client)) {
		client->rest_ms = 2 * client->rest_ms ?: FIRST_REST_MS;
		timer_start(client->rest, client->rest_ms);
	}
	if (msg->kind == NPAMP_FAILED)
		service_complain("%s", msg->failure->text);
	(service.command ? jobs_handle : echo_handle)(client, msg);
}

static void end_rest(evutil_socket_t fd, short what, void *arg)
{
	client_wake(arg);
}

static void client_free(struct client *client)
{
	LIST_REMOVE(client, link);
	client_count--;
	event_free(client->rest);
	watch_close(&client->watch);
	free(client);
}

static void client_run(void *arg)
{
	struct client *client = arg;
	struct watch *watch = &client->watch;
	const struct npamp_message *msg;

	while ((msg = watch_next(watch, client_may_read(client))))
		client_handle(client, msg);
	if (watch->ended || watch->hung_up)
		jobs_abandon(client);
	if (watch->ended && !client->waiting)
		client_free(client);
	else
		watch_flush(watch, client_may_read(client));
}

static void accept_client(evutil_socket_t fd, short what, void *arg)
{
	struct npamp_failure why;
	struct npamp_conn *conn;
	struct client *client;

	if (client_count < max_clients && queue_has_room()) {
		conn = npamp_accept(fd, &service.options, &why);
		if (conn) {
			client = must(calloc(1, sizeof(*client)));
			LIST_INSERT_HEAD(&clients, client, link);
			client_count++;
			client->rest = must(evtimer_new(service.base, end_rest, client));
			watch_open(&client->watch, service.base, conn, client_run, client);
		}
		if (conn || why.sys_errno == EAGAIN)
			return;
		service_complain("cannot accept a client: %s", why.text);
	}
	for (int i = 0; i < listener_count; i++)
		event_del(listeners[i]);
	timer_start(listeners_rest, ACCEPT_REST_MS);
}

static void start_accepting(evutil_socket_t fd, short what, void *arg)
{
	for (int i = 0; i < listener_count; i++)
		event_add(listeners[i], NULL);
}

static void stop_serving(evutil_socket_t signal, short what, void *arg)
{
	event_base_loopbreak(service.base);
}

/* NAME=EFFECT */
static void add_tool(const char *text)
{
	static struct npamp_catalog *catalog;
	const char *effect = strrchr(text, '=');
	struct npamp_span name = { .ptr = text };
	struct npamp_failure why;

	if (!effect)
		usage_error("--tool takes NAME=EFFECT, such as search=read_only, not \"%s\"", text);
	catalog = catalog ?: must(npamp_catalog_new());
	name.len = effect - text;
	if (npamp_catalog_add(catalog, NPAMP_TARGET_ACTION, name,
			      parse_effect("--tool", effect + 1, NPAMP_EFFECT_READ_ONLY), &why))
		usage_error("--tool %s: %s", text, why.text);
	service.options.catalog = catalog;
}

static const char *parse_arguments(int argc, char **argv)
{
	static const struct option options[] = {
		{ "proto", required_argument, NULL, 'p' },
		{ "echo", no_argument, NULL, 'e' },
		{ "exec", required_argument, NULL, 'x' },
		{ "max-effect", required_argument, NULL, 'm' },
		{ "td", required_argument, NULL, 'd' },
		{ "tool", required_argument, NULL, 't' },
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
		else if (option == 't')
			add_tool(optarg);
		else if (option == 'j')
			service.max_jobs = parse_number("--jobs", optarg, UINT16_MAX);
		echo |= option == 'e';
		service.stream |= option == 's';
		service.cgi |= option == 'c';
		service.resumable |= option == 'r';
	}
	service.options.things = things;

	if (!service.max_jobs)
		usage_error("--jobs takes a number from 1");
	address = *operands(argc, argv, 1, 1);
	parse_address(address);
	if (!service.options.protocol)
		usage_error("serve needs --proto, such as nlip, lmos or mcp");
	if (echo == !!service.command)
		usage_error("serve needs either --echo or --exec COMMAND");
	if (echo && (service.stream || service.cgi))
		usage_error("--stream and --cgi are for --exec");
	service.mapping = find_mapping(&service.options);
	if (service.options.catalog && service.mapping != npamp_mapping_of(NPAMP_CLASS_MCP))
		usage_error("--tool is for MCP");
	return address;
}

static void start_listening(const char *address)
{
	struct sockaddr_npamp addrs[MAX_LISTENERS];
	socklen_t len = sizeof(*addrs);
	char text[NPAMP_ADDRESS_SIZE];
	struct npamp_failure why;
	int count = npamp_address_list(addrs, MAX_LISTENERS, address, &why);

	for (int i = 0; i < count; i++) {
		const char *numeric = npamp_address_format(&addrs[i], text);
		int fd = npamp_listen(numeric, &service.options, &why);

		/* A name may have an address that this host lacks, as ::1 is without IPv6. */
		if (fd == -EADDRNOTAVAIL || fd == -EAFNOSUPPORT)
			continue;
		if (fd < 0)
			die("%s", why.text);
		listeners[listener_count++] = must(event_new(service.base, fd, EV_READ | EV_PERSIST,
							     accept_client, NULL));
	}
	if (!listener_count)
		die("%s", why.text);
	start_accepting(-1, 0, NULL);
	for (int i = 0; i < listener_count; i++) {
		if (getsockname(event_get_fd(listeners[i]), (struct sockaddr *)addrs, &len))
			die("cannot read the address: %m");
		say("listening on %s", npamp_address_format(addrs, text));
	}
}

static int serve_run(int argc, char **argv)
{
	const char *address = parse_arguments(argc, argv);

	/* A command may close its input without reading it. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	getrlimit(RLIMIT_NOFILE, &service.command_files);
	allow_descriptors();
	max_clients = MAX(sysconf(_SC_OPEN_MAX) - SPARE_FDS, 1);
	service.base = must(event_base_new());
	event_add(must(evsignal_new(service.base, SIGINT, stop_serving, NULL)), NULL);
	event_add(must(evsignal_new(service.base, SIGTERM, stop_serving, NULL)), NULL);
	listeners_rest = must(evtimer_new(service.base, start_accepting, NULL));
	start_listening(address);
	event_base_dispatch(service.base);

	queue_stop_all();
	while (!LIST_EMPTY(&clients))
		client_free(LIST_FIRST(&clients));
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
	"  --td FILE           publish this Thing Description's targets and effects\n"
	"  --tool NAME=EFFECT  publish an MCP tool and its effect; may be repeated\n"
	"  --resumable         keep events, so that a client can resume a stream\n"
	"\n"
	"COMMAND has NPAMP_METHOD, _TARGET, _EFFECT, _SCOPE and _CONTENT_TYPE in its\n"
	"environment, and NPAMP_CALLER_UID, _PID, _CGROUP and _PEER.  In an NLIP session,\n"
	"each line in or out is one message.  On LMOS, MCP and JSON-RPC it prints whole\n"
	"messages, or just a value to answer with.\n"
	"\n"
	"Examples:\n"
	"  npampctl serve @echo --proto nlip --echo\n"
	"  npampctl serve @agent --proto nlip --exec 'python3 agent.py'\n"
	"  npampctl serve @clock --proto lmos --td clock.td.json --exec date\n",
	.run = serve_run,
};
