// SPDX-License-Identifier: MIT
/* npampctl call: exchanges on one connection, from files to standard output. */
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "call.h"
#include "output.h"

#define EXIT_SERVICE_ERROR	3
#define EXIT_INTERRUPTED	(128 + SIGINT)
#define MAX_REDIRECTS		5

void call_read_file(struct call *call, struct npamp_message *msg)
{
	msg->body = read_file(*call->files);
	msg->content = call->content ?: guess_content(msg->body);
	call->files += !!*call->files;
}

static void send_request(struct call *call, struct npamp_message msg)
{
	__u64 now = now_ms();
	struct npamp_failure why;

	if (call->deadline)
		msg.timeout_ns = call->deadline > now ? (call->deadline - now) * 1000000 : 1;
	msg.data = call;
	call->exchange = npamp_send(call->watch.conn, &msg, &why);
	if (call->exchange < 0)
		die("%s", why.text);
	if (!call->exchange && msg.kind != NPAMP_NOTIFY && !call->session)
		say("sent as a notification, which has no reply");
}

static void send_event(struct call *call, struct npamp_message msg)
{
	struct npamp_failure why;

	msg.exchange = call->exchange;
	if (npamp_send(call->watch.conn, &msg, &why) >= 0)
		return;
	if (why.reason != NPAMP_R_CANCELLED && why.reason != NPAMP_R_NO_EXCHANGE)
		die("%s", why.text);
	call->sending = false;
}

/* A session is one exchange of events, or else a request after each answer. */
static void send_next(struct call *call, const struct npamp_message *next)
{
	struct npamp_message msg = { .kind = NPAMP_EVENT };

	if (!call->request.session)
		msg = call->request;
	msg.body = next->body;
	msg.content = next->content;
	(call->request.session ? send_event : send_request)(call, msg);
}

/* Sends the session's next line or file.  Returns false if it must wait for input. */
static bool send_input(struct call *call)
{
	struct npamp_message msg = { .content = call->content };
	struct npamp_span rest = buffer_span(&call->buffer);
	size_t len = buffer_next_line(&call->buffer);

	if (!len && (call->input_ended || rest.len > NPAMP_MAX_FRAME))
		len = rest.len;
	if (len) {
		msg.body = chomp((struct npamp_span){ rest.ptr, len });
		buffer_consume(&call->buffer, len);
		if (msg.body.len)
			send_next(call, &msg);
	} else if (call->lines && !call->input_ended) {
		return false;
	} else if (!call->lines && *call->files) {
		call_read_file(call, &msg);
		send_next(call, &msg);
		free((void *)msg.body.ptr);
	} else {
		call->sending = false;
		if (call->request.session)
			send_event(call, (struct npamp_message){ .kind = NPAMP_END });
	}
	return true;
}

static void show_fields(const struct npamp_field *field, size_t count)
{
	for (; count--; field++)
		say("%.*s: %.*s", (int)field->name.len, field->name.ptr,
		    (int)field->value.len, field->value.ptr);
}

/* A location that is only a path is on this service; any other may not be. */
static bool follow_redirect(struct call *call, const struct npamp_http *http)
{
	struct npamp_span to = http->location;
	static char *target;

	if (!http->preserve_method || !to.len || to.ptr[0] != '/' ||
	    (to.len > 1 && to.ptr[1] == '/') || call->redirects++ == MAX_REDIRECTS ||
	    (target && npamp_span_is(to, target)))
		return false;
	free(target);
	target = must(strndup(to.ptr, to.len));
	call->http.target = (struct npamp_span){ target, strcspn(target, "#") };
	return true;
}

static void show_http(struct call *call, const struct npamp_http *http)
{
	call->redirected |= follow_redirect(call, http);
	if (call->redirected && !call->verbose)
		return;
	if (http->status >= 300 && !call->redirected)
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
	const struct npamp_failure *failure = msg->failure;

	say("%s", failure->text);
	if (failure->retry_after_ms)
		say("nothing was done, so a retry is safe; retry after %u ms",
		    failure->retry_after_ms);
	else if (msg->outcome)
		say("%s", failure->retry_safe ? "nothing was done, so a retry is safe" :
		    "the result is unknown: the work may have been done");
	call->status = EXIT_FAILURE;
	call->sending = false;
	call->redirected = false;
}

static bool shares_output_with_errors(void)
{
	struct stat out, err;

	return !fstat(STDOUT_FILENO, &out) && !fstat(STDERR_FILENO, &err) &&
	       out.st_dev == err.st_dev && out.st_ino == err.st_ino;
}

static void show_answer(struct call *call, const struct npamp_message *msg)
{
	/* HTTP and opaque events are pieces of one body, and have no id. */
	bool as_line = (msg->kind == NPAMP_EVENT && msg->event_id) ||
		       (call->session && !msg->session);
	bool is_error = msg->kind == NPAMP_ERROR || msg->failed;

	if (msg->http)
		show_http(call, msg->http);
	if (msg->cancelled)
		call->status = EXIT_INTERRUPTED;
	if (call->redirected)
		return;
	print_payload(msg->body, as_line && msg->body.len);
	if (msg->body.len)
		call->mid_line = !as_line && chomp(msg->body).len == msg->body.len;
	/* Neither a prompt nor our own message is to follow the body on its line. */
	if (msg->outcome && call->mid_line &&
	    (isatty(STDOUT_FILENO) || (is_error && shares_output_with_errors())))
		print_payload(npamp_str(""), true);

	if (is_error) {
		say("the service answered with an error of its own");
		call->status = EXIT_SERVICE_ERROR;
	}
}

static void end_exchange(struct call *call)
{
	call->exchange = 0;
	call->sending &= !call->request.session;
	if (call->redirected && call->status != EXIT_INTERRUPTED)
		send_request(call, call->request);
	call->redirected = false;
}

static void handle(struct call *call, const struct npamp_message *msg)
{
	struct npamp_message refusal = {
		.kind = NPAMP_FAILED, .error = NPAMP_E_METHOD_UNSUPPORTED,
		.exchange = msg->exchange,
	};

	if (msg->kind == NPAMP_REQUEST)
		npamp_send(call->watch.conn, &refusal, NULL);
	else if (msg->kind == NPAMP_NOTIFY && call->verbose)
		say("notification: %.*s", (int)msg->body.len, msg->body.ptr);
	if (msg->data != call || msg->kind == NPAMP_DONE)
		return;

	if (msg->kind == NPAMP_FAILED)
		show_failure(call, msg);
	else if (msg->kind == NPAMP_CANCEL)
		call->sending = false;
	else
		show_answer(call, msg);
	if (msg->outcome)
		end_exchange(call);
}

static bool may_send(const struct call *call)
{
	return call->sending && !npamp_congested(call->watch.conn) &&
	       (call->request.session || !call->exchange);
}

static void take_turn(void *arg)
{
	struct call *call = arg;
	const struct npamp_message *msg;

	while ((msg = watch_next(&call->watch, true)))
		handle(call, msg);
	while (may_send(call) && send_input(call))
		;
	watch_flush(&call->watch, true);
	if (call->lines)
		may_send(call) ? event_add(call->input_ready, NULL) : event_del(call->input_ready);
	else if (may_send(call))
		timer_start(call->watch.timer, 0);

	if (call->watch.ended && call->sending)
		die("the service closed the connection before all was sent");
	/* This host's kernel may still refuse a notification that has not left. */
	if (!call->exchange && !call->sending && (call->status || watch_is_settled(&call->watch)))
		event_base_loopbreak(event_get_base(call->interrupt));
}

static void read_input(evutil_socket_t fd, short what, void *arg)
{
	struct call *call = arg;
	ssize_t len = buffer_read(&call->buffer, fd);

	if (len < 0)
		die("cannot read the input: %m");
	call->input_ended = !len;
	take_turn(call);
}

/* The first Ctrl-C cancels.  The second has its usual effect. */
static void interrupt(evutil_socket_t number, short what, void *arg)
{
	struct call *call = arg;

	event_del(call->interrupt);
	signal(SIGINT, SIG_DFL);
	call->sending = false;
	if (call->exchange)
		npamp_cancel(call->watch.conn, call->exchange);
	else
		call->status = EXIT_INTERRUPTED;
	take_turn(call);
}

/* A request has its own deadline, which also tells whether a retry is safe. */
static void time_out(evutil_socket_t fd, short what, void *arg)
{
	const struct call *call = arg;

	if (!call->exchange)
		die("NotDelivered: %s", npamp_reason_text(NPAMP_R_DEADLINE));
}

/* The input may be a plain file, which epoll refuses. */
static struct event_base *base_for_files(void)
{
	struct event_config *config = must(event_config_new());
	struct event_base *base;

	event_config_require_features(config, EV_FEATURE_FDS);
	base = must(event_base_new_with_config(config));
	event_config_free(config);
	return base;
}

int call_run(struct call *call)
{
	struct npamp_conn *conn = connect_to(call->address, &call->options, call->wait_ms,
					     call->timeout_ms, &call->deadline);
	struct event_base *base = base_for_files();
	__u64 now = now_ms();

	watch_open(&call->watch, base, conn, take_turn, call);
	call->input_ready = must(event_new(base, call->input, EV_READ, read_input, call));
	call->interrupt = must(evsignal_new(base, SIGINT, interrupt, call));
	event_add(call->interrupt, NULL);
	call->timeout = must(evtimer_new(base, time_out, call));
	if (call->deadline)
		timer_start(call->timeout, call->deadline > now ? call->deadline - now : 0);

	call->sending = call->session;
	if (call->request.session || !call->lines)
		send_request(call, call->request);
	timer_start(call->watch.timer, 0);
	event_base_dispatch(base);
	watch_close(&call->watch);

	if (call->status == EXIT_INTERRUPTED)
		say("cancelled");
	return call->status;
}
