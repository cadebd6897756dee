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
#include <stdlib.h>

static const char description[] = "{\"title\": \"counter\", \"actions\": {\"count\": {}}}";
static unsigned int total;

/* The library picks the record: a response, an event or the stream's end. */
static void reply(struct npamp_conn *conn, const struct npamp_message *request,
		  const char *type, const char *status, const char *key)
{
	struct npamp_message msg = { .exchange = request->exchange };
	struct npamp_failure why;
	char value[16];

	snprintf(value, sizeof(value), "%u", total);
	if (npamp_lmos_reply(&msg.body, request->lmos, type, status, key, npamp_str(value)))
		errx(1, "out of memory");
	if (npamp_send(conn, &msg, &why) < 0)
		warnx("%s", why.text);
	free((void *)msg.body.ptr);
}

static void handle(struct npamp_conn *conn, const struct npamp_message *request)
{
	const struct npamp_lmos *lmos = request->lmos;
	bool json = lmos->content == NPAMP_CONTENT_JSON;

	if (json && lmos->pattern == NPAMP_LMOS_ACTION) {
		for (int step = 1; step <= 3; step++) {
			total++;
			reply(conn, request, "actionStatus", step < 3 ? "pending" : "completed",
			      "output");
		}
	} else if (json && npamp_span_is(lmos->type, "readProperty") &&
		   npamp_span_is(lmos->name, "total")) {
		reply(conn, request, "propertyReading", NULL, "value");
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
	/* With the description, other actions and low labels never reach handle(). */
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
