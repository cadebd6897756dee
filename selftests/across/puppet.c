// SPDX-License-Identifier: MIT
/*
 * A libnpamp client or service that model_test.py works through its standard
 * input, and that tells on its standard output what the library shows it.
 * Usage: puppet connect|listen ADDRESS PROTOCOL
 */
#include <err.h>
#include <errno.h>
#include <npamp.h>
#include <stdio.h>
#include <stdlib.h>

#define CONNECTIONS	256

/**
 * struct note - an order or a report; the body follows it
 * @exchange: the library's.  The client's notes have the model's number of the call.
 * @timeout_ns: of a request
 * @connection: which of the service's
 * @size: of the body
 * @kind: that of a struct npamp_message, or 0 for an answer
 * @retry_safe: of a failure
 */
struct note {
	__s64 exchange;
	__u64 timeout_ns;
	__u32 connection, size, kind, retry_safe;
};

static struct npamp_conn *conns[CONNECTIONS];
static __s64 exchange_of_call[4096];
static bool is_client;

static void report(struct note note, struct npamp_span body)
{
	note.size = body.len;
	fwrite(&note, sizeof(note), 1, stdout);
	fwrite(body.ptr ?: "", 1, body.len, stdout);
	fflush(stdout);
}

static void make_call(const struct note *order, struct npamp_span body)
{
	__s64 *exchange = &exchange_of_call[order->exchange];
	struct npamp_message request = {
		.body = body, .timeout_ns = order->timeout_ns, .data = exchange,
	};
	struct npamp_failure why;

	if (order->kind == NPAMP_CANCEL) {
		npamp_cancel(conns[0], *exchange);
		return;
	}
	*exchange = npamp_send(conns[0], &request, &why);
	if (*exchange < 0)
		errx(1, "%s", why.text);
}

/* An answer may come too late, and then the library refuses it. */
static void answer(const struct note *order, struct npamp_span body)
{
	struct npamp_message msg = {
		.kind = order->kind, .exchange = order->exchange, .body = body,
	};

	if (conns[order->connection])
		npamp_send(conns[order->connection], &msg, NULL);
}

static bool obey(void)
{
	struct note order;
	char *body;

	if (fread(&order, sizeof(order), 1, stdin) != 1)
		return false;
	body = malloc(order.size + 1);
	if (fread(body, 1, order.size, stdin) != order.size)
		errx(1, "an order is cut short");
	(is_client ? make_call : answer)(&order, (struct npamp_span){ body, order.size });
	free(body);
	return true;
}

static void tell(unsigned int connection, const struct npamp_message *msg)
{
	struct note note = {
		.exchange = msg->exchange,
		.connection = connection,
		.kind = msg->kind,
		.retry_safe = msg->failure && msg->failure->retry_safe,
	};

	if (is_client && (!msg->data || (!msg->outcome && msg->kind != NPAMP_EVENT)))
		return;
	if (is_client)
		note.exchange = (__s64 *)msg->data - exchange_of_call;
	report(note, msg->body);
}

static void read_connection(unsigned int i)
{
	const struct npamp_message *msg;
	int ret;

	while ((ret = npamp_next(conns[i], &msg, 0, NULL)) > 0)
		tell(i, msg);
	if (ret == -EAGAIN)
		return;
	if (is_client)
		errx(1, "the association has ended");
	npamp_close(conns[i]);
	conns[i] = NULL;
}

int main(int argc, char **argv)
{
	struct npamp_options options = {
		.protocol = argv[argc - 1], .max_effect = NPAMP_EFFECT_DESTRUCTIVE,
	};
	struct pollfd fds[2 + CONNECTIONS] = { { 0, POLLIN }, { -1, POLLIN } };
	unsigned int count = 0;
	struct npamp_failure why;

	is_client = !strcmp(argv[1], "connect");
	if (is_client)
		conns[count++] = npamp_connect(argv[2], &options, &why);
	else
		fds[1].fd = npamp_listen(argv[2], &options, &why);
	if (!conns[0] && fds[1].fd < 0)
		errx(1, "%s", why.text);
	/* A buffer would hide orders from poll(). */
	setbuf(stdin, NULL);
	report((struct note){ }, npamp_str("ready"));

	do {
		int timeout = -1;

		if (fds[1].revents && count == CONNECTIONS)
			errx(1, "too many clients");
		if (fds[1].revents)
			conns[count++] = npamp_accept(fds[1].fd, &options, NULL);
		for (unsigned int i = 0; i < count; i++) {
			fds[2 + i].fd = -1;
			if (conns[i])
				read_connection(i);
			if (conns[i] && npamp_pollfd(conns[i], &fds[2 + i]) >= 0)
				timeout = 1;
		}
		poll(fds, 2 + count, timeout);
	} while (!fds[0].revents || obey());

	while (count--)
		if (conns[count])
			npamp_close(conns[count]);
	return 0;
}
