// SPDX-License-Identifier: MIT
/*
 * An LMOS Thing on libnpamp.  Its action "count" streams a status for each of
 * three steps, and its property "total" says how many there have been.
 *
 *	thing ADDRESS
 */
#include <err.h>
#include <npamp.h>
#include <stdio.h>

static const char description[] =
	"{\"title\": \"counter\", \"actions\": {\"count\": {}}, \"properties\": {\"total\": {}}}";
static unsigned int total;

/* The library makes the message in the request's dialect, and picks the record for it. */
static void reply(struct npamp_conn *conn, const struct npamp_message *request, bool more)
{
	struct npamp_message msg = { .exchange = request->exchange, .compose = true, .more = more };
	struct npamp_failure why;
	char value[16];

	snprintf(value, sizeof(value), "%u", total);
	msg.body = npamp_str(value);
	if (npamp_send(conn, &msg, &why) < 0)
		warnx("%s", why.text);
}

static bool asks_for(const struct npamp_message *request, const char *operation, const char *target)
{
	return request->content == NPAMP_CONTENT_JSON && npamp_span_is(request->target, target) &&
	       !strcmp(request->lmos->operation, operation);
}

static void handle(struct npamp_conn *conn, const struct npamp_message *request)
{
	if (asks_for(request, "invokeAction", "count")) {
		for (int step = 1; step <= 3; step++) {
			total++;
			if (step == 3 || request->asks == NPAMP_ASKS_STATUSES)
				reply(conn, request, step < 3);
		}
	} else if (asks_for(request, "readProperty", "total")) {
		reply(conn, request, false);
	} else {
		npamp_send(conn, &(struct npamp_message){
			.kind = NPAMP_FAILED, .error = NPAMP_E_METHOD_UNSUPPORTED,
			.exchange = request->exchange,
		}, NULL);
	}
}

int main(int argc, char **argv)
{
	struct npamp_options options = { .protocol = "lmos" };
	struct npamp_things *things = NULL;
	const struct npamp_message *msg;
	struct npamp_failure why;
	int listener;

	if (argc != 2)
		errx(2, "usage: thing ADDRESS");
	/* Callers label from the description's catalog, and low labels never reach handle(). */
	if (npamp_things_add(&things, npamp_str(description), &why))
		errx(1, "%s", why.text);
	options.things = things;
	listener = npamp_listen(argv[1], &options, &why);
	if (listener < 0)
		errx(1, "%s", why.text);
	warnx("listening on %s", argv[1]);

	/* One client at a time.  npamp_pollfd() lets an event loop serve many. */
	while (poll(&(struct pollfd){ .fd = listener, .events = POLLIN }, 1, -1) > 0) {
		struct npamp_conn *conn = npamp_accept(listener, &options, NULL);

		while (conn && npamp_next(conn, &msg, -1, NULL) > 0)
			if (msg->kind == NPAMP_REQUEST)
				handle(conn, msg);
		npamp_close(conn);
	}
	return 1;
}
