// SPDX-License-Identifier: MIT
#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "../kernel/lib/control.h"
#include "../kernel/lib/util.h"
#include "pair.h"

#define SHOWN	200

struct npamp_conn *client, *server;
struct npamp_failure why;
const struct npamp_message *got;

/* Only a program's first test finds them missing. */
void agree(void)
{
	if (npamp_carriage("stream", NULL) > 0)
		return;
	if (agreement_add("nlip", NLIP_ID, 0) || agreement_add("lmos", LMOS_ID, 0) ||
	    agreement_add("opaque", 0x12, NPAMP_CLASS_OPAQUE) ||
	    agreement_add("http", 0x13, NPAMP_CLASS_HTTP) ||
	    agreement_add("stream", 0x14, NPAMP_CLASS_STREAM))
		errx(1, "cannot add the agreements");
}

void pair_with(const struct npamp_options *of_client, const struct npamp_options *of_server)
{
	int fds[2];

	agree();
	npamp_close(client);
	npamp_close(server);
	if (socketpair(AF_NPAMP, SOCK_SEQPACKET, 0, fds))
		err(1, "socketpair");
	client = npamp_adopt(fds[0], of_client, &why);
	server = npamp_adopt(fds[1], of_server, &why);
	if (!client || !server)
		errx(1, "%s", why.text);
}

void pair(const char *protocol)
{
	pair_with(OPTIONS(.protocol = protocol), OPTIONS(.protocol = protocol));
}

void add_rule(const char *target, enum npamp_effect ceiling, unsigned int per_hour)
{
	struct nl_msg *request = control_request(NPAMP_CMD_RULE_NEW, 0);

	if (target)
		nla_put_string(request, NPAMP_A_RULE_TARGET, target);
	if (ceiling)
		nla_put_u8(request, NPAMP_A_RULE_MAX_EFFECT, ceiling);
	else
		nla_put_flag(request, NPAMP_A_RULE_DENY);
	if (per_hour) {
		nla_put_u32(request, NPAMP_A_RULE_RATE_COUNT, per_hour);
		nla_put_u32(request, NPAMP_A_RULE_RATE_SECONDS, 3600);
	}
	if (control_send(request, NULL, NULL))
		errx(1, "cannot add a rule");
}

void delete_rules(void)
{
	struct nl_msg *request;

	do {
		request = control_request(NPAMP_CMD_RULE_DEL, 0);
		nla_put_u32(request, NPAMP_A_RULE_POSITION, 1);
	} while (!control_send(request, NULL, NULL));
}

__s64 put(struct npamp_conn *conn, const struct npamp_message *msg)
{
	return npamp_send(conn, msg, &why);
}

static void flush_other(struct npamp_conn *conn)
{
	struct npamp_conn *other = conn == client ? server : client;

	if (other)
		npamp_flush(other, 0, NULL);
}

int take(struct npamp_conn *conn)
{
	flush_other(conn);
	return npamp_next(conn, &got, 0, &why) > 0 ? got->kind : 0;
}

__s64 deliver(const struct npamp_message *request, __s64 *at_client)
{
	__s64 name = put(client, request);

	if (name <= 0)
		errx(1, "the request was not sent: %s", why.text);
	if (take(server) != NPAMP_REQUEST)
		errx(1, "the request did not arrive: %s", take(client) && got->failure ?
		     got->failure->text : "");
	if (at_client)
		*at_client = name;
	return got->exchange;
}

int congest(struct npamp_conn *conn, __s64 exchange, size_t size, bool resumable)
{
	struct npamp_message event = {
		.kind = NPAMP_EVENT, .exchange = exchange, .body = pattern(size),
		.resumable = resumable,
	};
	int count;

	for (count = 0; !npamp_congested(conn); count++)
		if (put(conn, &event) < 0 || count > 1000000)
			errx(1, "no congestion after %d events: %s", count, why.text);
	return count;
}

int raw_send(struct npamp_conn *conn, struct npamp_record rec, const char *method,
	     struct npamp_span payload)
{
	struct iovec parts[] = {
		{ &rec, sizeof(rec) },
		{ (void *)method, strlen(method) },
		{ (void *)payload.ptr, payload.len },
	};

	rec.header_len = sizeof(rec);
	rec.method_len = strlen(method);
	rec.len = sizeof(rec) + rec.method_len + payload.len;
	return writev(npamp_fd(conn), parts, 3) < 0 ? errno : 0;
}

const struct npamp_record *raw_take(struct npamp_conn *conn, struct npamp_span *payload)
{
	static struct npamp_record in[1024];
	ssize_t len;
	size_t head;

	flush_other(conn);
	len = recv(npamp_fd(conn), NULL, 0, MSG_PEEK | MSG_TRUNC | MSG_DONTWAIT);
	if (len <= 0 || len > sizeof(in) || recv(npamp_fd(conn), in, len, 0) != len)
		errx(1, "no record has arrived");
	head = in->header_len + in->id_len + in->method_len + in->scope_len;
	if (payload)
		*payload = (struct npamp_span){ (char *)in + head, in->len - head };
	return in;
}

static void show(const char *what, struct npamp_span span)
{
	printf("# %s (%zu): ", what, span.len);
	for (size_t i = 0; i < span.len && i < SHOWN; i++)
		printf(span.ptr[i] >= ' ' ? "%c" : "\\x%02x", (unsigned char)span.ptr[i]);
	putchar('\n');
	fflush(stdout);
}

bool same(struct npamp_span expected, struct npamp_span actual)
{
	if (expected.len == actual.len &&
	    (!actual.len || !memcmp(expected.ptr, actual.ptr, actual.len)))
		return true;
	show("expected", expected);
	show("got", actual);
	return false;
}

bool is(const char *expected, struct npamp_span actual)
{
	return same(npamp_str(expected), actual);
}

bool says(const struct npamp_failure *failure, const char *words)
{
	return strstr(failure->text, words) || complain("no \"%s\" in: %s", words, failure->text);
}

struct npamp_span pattern(size_t len)
{
	static char octets[2 * NPAMP_MAX_FRAME];
	static size_t filled;

	for (; filled < len && filled < 65521; filled++)
		octets[filled] = 'x' + filled * 7 + filled / 256;
	while (filled < len) {
		size_t part = len - filled < 65521 ? len - filled : 65521;

		memcpy(octets + filled, octets + filled - 65521, part);
		filled += part;
	}
	return (struct npamp_span){ octets, len };
}

/* Each test is a process of its own, so nothing is freed. */
struct npamp_span format(const char *text, ...)
{
	va_list args;
	char *result;

	va_start(args, text);
	if (vasprintf(&result, text, args) < 0)
		err(1, "vasprintf");
	va_end(args);
	return npamp_str(result);
}

char *repeat(char c, size_t count)
{
	return memset(calloc(count + 1, 1), c, count);
}

unsigned int seed_random(void)
{
	unsigned int seed = strtoul(getenv("NPAMP_SEED") ?: "1", NULL, 0);

	srandom(seed);
	return seed;
}
