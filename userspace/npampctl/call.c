// SPDX-License-Identifier: MIT
/* npampctl call: one exchange, from files to standard output. */
#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "npampctl.h"
#include "output.h"

#define EXIT_SERVICE_ERROR	3
#define EXIT_INTERRUPTED	(128 + SIGINT)
#define RETRY_US		10000

struct call {
	/* From the command line */
	const char *address, *method;
	char **files;
	struct npamp_things *things;
	struct npamp_options options;
	struct npamp_message request;
	struct npamp_http http;
	struct npamp_field *headers;
	enum npamp_content content;
	bool lines, verbose;

	int carriage;
	struct npamp_lmos lmos;
	struct npamp_conn *conn;
	__s64 exchange;
	int status;
	bool undescribed;	/* an action that no --td has */
	bool sending;		/* more of our stream is to come */
	bool mid_line;		/* the output does not end with a newline */
	int input;		/* with --lines */
	struct buffer buffer;
};

static enum npamp_content parse_content(const char *text)
{
	if (!strcasecmp(text, "json"))
		return NPAMP_CONTENT_JSON;
	if (!strcasecmp(text, "cbor"))
		return NPAMP_CONTENT_CBOR;
	if (strcasecmp(text, "grpc"))
		usage_error("--content takes json, cbor, grpc or a media type, not \"%s\"", text);
	return NPAMP_CONTENT_GRPC;
}

static void take_option(struct call *call, int option)
{
	switch (option) {
	case 'p':
		call->options.protocol = optarg;
		break;
	case 'e':
		call->request.label = parse_effect("--effect", optarg, NPAMP_EFFECT_NONE);
		call->request.unlabelled = !call->request.label;
		break;
	case 'm':
		call->method = optarg;
		break;
	case 'd':
		load_description(&call->things, optarg);
		break;
	case 't':
		call->request.timeout_ns = parse_seconds("--timeout", optarg);
		break;
	case 'c':
		if (strchr(optarg, '/'))
			call->request.media = npamp_str(optarg);
		else
			call->content = parse_content(optarg);
		break;
	case 'H':
		if (!parse_field(&call->headers[call->http.header_count++], npamp_str(optarg)))
			usage_error("--header takes \"Name: value\", not \"%s\"", optarg);
		break;
	case 'o':
		call->request.scope = npamp_str(optarg);
		break;
	case 'n':
		call->request.kind = NPAMP_NOTIFY;
		break;
	case 'l':
		call->lines = true;
		call->request.session = true;
		break;
	case 's':
		call->request.session = true;
		break;
	case 'v':
		call->verbose = true;
	}
}

static void parse_arguments(struct call *call, int argc, char **argv)
{
	static const struct option options[] = {
		{ "proto", required_argument, NULL, 'p' },
		{ "effect", required_argument, NULL, 'e' },
		{ "method", required_argument, NULL, 'm' },
		{ "td", required_argument, NULL, 'd' },
		{ "timeout", required_argument, NULL, 't' },
		{ "content", required_argument, NULL, 'c' },
		{ "header", required_argument, NULL, 'H' },
		{ "scope", required_argument, NULL, 'o' },
		{ "notify", no_argument, NULL, 'n' },
		{ "session", no_argument, NULL, 's' },
		{ "lines", no_argument, NULL, 'l' },
		{ "verbose", no_argument, NULL, 'v' },
		{}
	};
	int option;

	/* There are fewer headers than arguments, with the content-type too. */
	call->headers = must(calloc(argc, sizeof(*call->headers)));
	while ((option = next_option(argc, argv, options)) != -1)
		take_option(call, option);
	call->files = operands(argc, argv, 1, call->request.session && !call->lines ? argc : 2);
	call->address = *call->files++;
	parse_address(call->address);
	if (!call->options.protocol)
		usage_error("call needs --proto, such as nlip or lmos");
	call->options.things = call->things;
}

static bool is_http(const struct call *call)
{
	return call->carriage == NPAMP_CLASS_HTTP ||
	       (call->carriage == NPAMP_CLASS_NLIP && !call->request.session);
}

static void check_arguments(struct call *call)
{
	/* On the wire, too, NLIP with no method is a session. */
	if (call->carriage == NPAMP_CLASS_NLIP && call->method && !*call->method)
		call->request.session = true;
	if (call->request.session && call->carriage != NPAMP_CLASS_NLIP)
		usage_error("only NLIP has sessions");
	if (call->http.header_count && !is_http(call))
		usage_error("only HTTP carriage has headers");
	if (call->things && call->carriage != NPAMP_CLASS_LMOS)
		usage_error("--td is for LMOS");
}

/* "GET /path", "GET" or "/path" */
static void split_method(struct npamp_http *http, const char *text)
{
	size_t len = *text == '/' ? 0 : strcspn(text, " ");

	http->method = (struct npamp_span){ text, len };
	http->target = npamp_str(text + len + strspn(text + len, " "));
}

static void add_content_type(struct call *call)
{
	if (!call->request.body.len || find_header(&call->http, "content-type"))
		return;
	call->headers[call->http.header_count++] = (struct npamp_field){
		.name = npamp_str("content-type"),
		.value = npamp_str(media_type(call->request.content)),
	};
}

static void read_message(struct call *call, struct npamp_message *msg)
{
	msg->body = read_file(*call->files);
	msg->content = call->content ?: guess_content(msg->body);
	call->files += !!*call->files;
}

/* A message that LMOS cannot carry is refused before there is a connection. */
static void check_lmos(struct call *call, const char *file)
{
	struct npamp_lmos *lmos = &call->lmos;
	struct npamp_failure why;

	if (npamp_lmos_parse(lmos, call->request.body, call->request.content, &why))
		die("%s: %s", file ?: "standard input", why.text);
	call->undescribed = lmos->pattern == NPAMP_LMOS_ACTION && !call->request.label &&
			    npamp_lmos_effect(lmos, call->things) == NPAMP_EFFECT_DESTRUCTIVE;
	call->request.lmos = lmos;
}

static void make_request(struct call *call)
{
	const char *file = *call->files;

	if (is_http(call)) {
		split_method(&call->http, call->method ?: "");
		call->http.headers = call->headers;
		call->request.http = &call->http;
	} else {
		call->request.method = npamp_str(call->method);
	}

	if (call->lines)
		call->input = open_input(file);
	else if (file || !npamp_span_is(call->http.method, "GET") || !isatty(STDIN_FILENO))
		read_message(call, &call->request);

	if (is_http(call))
		add_content_type(call);
	if (call->carriage == NPAMP_CLASS_LMOS)
		check_lmos(call, file);
}

/* A full backlog is waited out, within the timeout. */
static void connect_call(struct call *call)
{
	__u64 *timeout = &call->request.timeout_ns;
	struct npamp_failure why;

	while (!(call->conn = npamp_connect(call->address, &call->options, &why))) {
		if (why.sys_errno != EAGAIN)
			die("%s", why.text);
		if (*timeout && *timeout <= RETRY_US * 1000)
			die("NotDelivered: %s accepts no connection; check that it is working",
			    call->address);
		usleep(RETRY_US);
		if (*timeout)
			*timeout -= RETRY_US * 1000;
	}
}

static void send_event(struct call *call, struct npamp_message *msg)
{
	struct npamp_failure why;

	msg->exchange = call->exchange;
	call->sending &= msg->kind != NPAMP_END;
	if (npamp_send(call->conn, msg, &why) >= 0)
		return;
	if (why.reason != NPAMP_R_CANCELLED && why.reason != NPAMP_R_NO_EXCHANGE)
		die("%s", why.text);
	call->sending = false;
}

static void send_line(struct call *call, size_t len)
{
	struct npamp_message msg = { .kind = NPAMP_EVENT, .content = call->content };

	msg.body = chomp((struct npamp_span){ buffer_span(&call->buffer).ptr, len });
	if (msg.body.len)
		send_event(call, &msg);
	buffer_consume(&call->buffer, len);
}

static void send_lines(struct call *call)
{
	ssize_t got = buffer_read(&call->buffer, call->input);
	size_t len;

	if (got < 0)
		die("cannot read the input: %m");
	while ((len = buffer_next_line(&call->buffer)))
		send_line(call, len);
	len = buffer_span(&call->buffer).len;
	if (!got || len > NPAMP_MAX_FRAME)
		send_line(call, len);
	if (!got)
		send_event(call, &(struct npamp_message){ .kind = NPAMP_END });
}

static void send_file(struct call *call)
{
	struct npamp_message msg = { .kind = *call->files ? NPAMP_EVENT : NPAMP_END };

	if (*call->files)
		read_message(call, &msg);
	send_event(call, &msg);
	free((void *)msg.body.ptr);
}

static void show_fields(const struct npamp_field *field, size_t count)
{
	for (; count--; field++)
		say("%.*s: %.*s", (int)field->name.len, field->name.ptr,
		    (int)field->value.len, field->value.ptr);
}

static void show_http(struct call *call, const struct npamp_http *http)
{
	if (http->status >= 300)
		call->status = EXIT_SERVICE_ERROR;
	if (http->location.len)
		say("HTTP status %u, to %.*s", http->status, (int)http->location.len,
		    http->location.ptr);
	else if (http->status >= 300 || (http->status && call->verbose))
		say("HTTP status %u", http->status);
	if (call->verbose) {
		show_fields(http->headers, http->header_count);
		show_fields(http->trailers, http->trailer_count);
	}
}

static void show_failure(struct call *call, const struct npamp_message *msg)
{
	say("%s", msg->failure->text);
	if (call->undescribed && msg->failure->error == NPAMP_E_SAFETY_POLICY)
		say("an action is destructive unless --td describes it, for the message's thingID");
	if (msg->outcome)
		say("%s", msg->failure->retry_safe ? "nothing was done, so a retry is safe" :
		    "the result is unknown: the work may have been done");
	call->status = EXIT_FAILURE;
}

static void show_answer(struct call *call, const struct npamp_message *msg)
{
	/* HTTP and opaque events are pieces of one body, and have no id. */
	bool as_line = msg->kind == NPAMP_EVENT && msg->event_id;

	if (msg->http)
		show_http(call, msg->http);
	print_payload(msg->body, as_line);
	if (msg->body.len)
		call->mid_line = !as_line && chomp(msg->body).len == msg->body.len;
	if (msg->outcome && call->mid_line && isatty(STDOUT_FILENO))
		print_payload(npamp_str(""), true);

	if (msg->kind == NPAMP_ERROR || (msg->lmos && npamp_span_is(msg->lmos->status, "failed"))) {
		say("the service answered with an error of its own");
		call->status = EXIT_SERVICE_ERROR;
	}
	if (msg->cancelled)
		call->status = EXIT_INTERRUPTED;
}

/* Returns true at the outcome. */
static bool handle(struct call *call, const struct npamp_message *msg)
{
	struct npamp_message refusal = {
		.kind = NPAMP_FAILED, .error = NPAMP_E_METHOD_UNSUPPORTED,
		.exchange = msg->exchange,
	};

	if (msg->kind == NPAMP_REQUEST)
		npamp_send(call->conn, &refusal, NULL);
	if (msg->exchange != call->exchange)
		return false;

	if (msg->kind == NPAMP_FAILED)
		show_failure(call, msg);
	else if (msg->kind == NPAMP_CANCEL)
		call->sending = false;
	else
		show_answer(call, msg);
	return msg->outcome;
}

/* The first Ctrl-C cancels.  The second has its usual effect. */
static void interrupt(struct call *call, const sigset_t *signals, int fd)
{
	struct signalfd_siginfo info;

	if (read(fd, &info, sizeof(info)) < 0)
		return;
	signal(SIGINT, SIG_DFL);
	sigprocmask(SIG_UNBLOCK, signals, NULL);
	call->sending = false;
	npamp_cancel(call->conn, call->exchange);
}

static void await_outcome(struct call *call)
{
	const struct npamp_message *msg;
	struct npamp_failure why;
	struct pollfd fds[3];
	sigset_t signals;
	int got, signal_fd;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);

	do {
		bool may_send = call->sending && !npamp_congested(call->conn);
		int timeout;

		if (may_send && !call->lines)
			send_file(call);
		timeout = npamp_pollfd(call->conn, &fds[0]);
		fds[1] = (struct pollfd){ .fd = signal_fd, .events = POLLIN };
		fds[2] = (struct pollfd){ .fd = may_send ? call->input : -1, .events = POLLIN };
		poll(fds, ARRAY_SIZE(fds), may_send && !call->lines ? 0 : timeout);
		if (fds[2].revents)
			send_lines(call);
		if (fds[1].revents)
			interrupt(call, &signals, signal_fd);
		got = npamp_next(call->conn, &msg, 0, &why);
		if (got < 0 && got != -EAGAIN)
			die("%s", why.text);
	} while (got <= 0 || !handle(call, msg));
}

/* No answer comes, but this host's kernel may refuse it. */
static void await_notification(struct call *call)
{
	__u64 timeout_ms = (call->request.timeout_ns + 999999) / 1000000;
	const struct npamp_message *msg;
	struct npamp_failure why;
	int err = npamp_flush(call->conn, timeout_ms && timeout_ms < INT32_MAX ?
			      (int)timeout_ms : -1, &why);

	if (err == -EAGAIN)
		die("NotDelivered: %s", npamp_reason_text(NPAMP_R_DEADLINE));
	if (err)
		die("%s", why.text);
	npamp_pause(call->conn, true);
	while (npamp_next(call->conn, &msg, 0, NULL) > 0)
		if (msg->kind == NPAMP_FAILED)
			die("%s", msg->failure->text);
	if (call->request.kind != NPAMP_NOTIFY)
		say("sent as a notification, which has no reply");
}

static int call_run(int argc, char **argv)
{
	static struct call call = { .input = -1 };
	struct npamp_failure why;

	parse_arguments(&call, argc, argv);
	call.carriage = npamp_carriage(call.options.protocol, &why);
	if (call.carriage < 0)
		die("%s: %s", call.options.protocol, why.text);
	check_arguments(&call);
	make_request(&call);
	connect_call(&call);

	call.exchange = npamp_send(call.conn, &call.request, &why);
	if (call.exchange < 0)
		die("%s", why.text);
	call.sending = call.request.session;
	if (call.exchange)
		await_outcome(&call);
	else
		await_notification(&call);
	npamp_close(call.conn);

	if (call.status == EXIT_INTERRUPTED)
		say("cancelled");
	return call.status;
}

COMMAND(call) = {
	.name = "call",
	.summary = "send a message and print its reply",
	.help =
	"Usage: npampctl call ADDRESS --proto NAME [OPTIONS] [FILE]\n"
	"       npampctl call ADDRESS --proto nlip --session [OPTIONS] [FILE]...\n"
	"\n"
	"Sends FILE, or standard input, unchanged and labelled as its mapping says.\n"
	"The reply's body goes to standard output, and a stream's events each get a\n"
	"line.  Ctrl-C cancels.  An ADDRESS is @name or npamp://host:port.\n"
	"\n"
	"  --effect EFFECT   read_only, idempotent_write, non_idempotent_write,\n"
	"                    destructive, or none for no label\n"
	"  --scope TEXT      the label's scope\n"
	"  --method METHOD   on HTTP carriage, such as \"GET /path\" (POST /nlip)\n"
	"  --header FIELD    \"Name: value\"; may be repeated\n"
	"  --content TYPE    json, cbor or grpc (cbor for a CBOR map, else json); on\n"
	"                    opaque carriage also a media type, such as image/png\n"
	"  --td FILE         a Thing Description, for the effect of an LMOS action\n"
	"  --timeout SECONDS for the whole exchange (none)\n"
	"  --notify          send a one-way message\n"
	"  --session         open an NLIP session, and send each FILE in it\n"
	"  --lines           the same, for each line of the input as it comes\n"
	"  --verbose         show HTTP status and fields on standard error\n"
	"\n"
	"Exit status: 0 answered, 1 failed, 2 bad usage, 3 the service's own error\n"
	"or an HTTP status from 300, 130 cancelled.\n"
	"\n"
	"Examples:\n"
	"  npampctl call @agent --proto nlip message.json\n"
	"  npampctl call @lamp --proto lmos --td lamp.td.json toggle.json\n"
	"  npampctl call @agent --proto nlip --method 'POST /nlip/upload/' \\\n"
	"      --header 'Content-Type: image/png' photo.png\n",
	.run = call_run,
};
