// SPDX-License-Identifier: MIT
#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/time.h>
#include <unistd.h>

#include "control.h"
#include "pair.h"
#include "util.h"

int client = -1, server = -1;

const struct transport *pair_transport;

static const struct agreement {
	const char *name;
	int id, carriage;
	bool rpc;
} agreements[] = {
	{ "opaque", OPAQUE, NPAMP_CLASS_OPAQUE },
	{ "http", HTTP, NPAMP_CLASS_HTTP },
	{ "stream", STREAM, NPAMP_CLASS_STREAM },
	{ "nlip", NLIP },
	{ "lmos", LMOS },
	{ "jsonrpc", JSONRPC, NPAMP_CLASS_JSONRPC, .rpc = true },
	{ "mcp", MCP, .rpc = true },
	{ }
};

struct sockaddr_npamp service(const char *name)
{
	struct sockaddr_npamp address = {
		.snp_family = AF_NPAMP,
		.snp_type = NPAMP_ADDR_SERVICE,
	};

	memcpy(address.snp_service, name, strnlen(name, NPAMP_SERVICE_SIZE));
	return address;
}

int new_socket(void)
{
	return socket(AF_NPAMP, SOCK_SEQPACKET, 0);
}

int bind_service(int fd, const char *name)
{
	struct sockaddr_npamp address = service(name);

	return result(bind(fd, (void *)&address, sizeof(address)));
}

int connect_service(int fd, const char *name)
{
	struct sockaddr_npamp address = service(name);

	return result(connect(fd, (void *)&address, sizeof(address)));
}

int listen_service(const char *name, int backlog)
{
	int fd = new_socket();

	return bind_service(fd, name) ?: result(listen(fd, backlog)) ?: fd;
}

int add_protocol(int fd, const char *name, unsigned int flags)
{
	struct npamp_protocol protocol = { .flags = flags };

	memcpy(protocol.name, name, strnlen(name, NPAMP_NAME_SIZE));
	return result(setsockopt(fd, SOL_NPAMP, NPAMP_PROTOCOL, &protocol,
				 sizeof(protocol)));
}

int set_option(int fd, int level, int name, int value)
{
	return result(setsockopt(fd, level, name, &value, sizeof(value)));
}

int get_option(int fd, int level, int name)
{
	socklen_t size = sizeof(int);
	int value = 0;

	return result(getsockopt(fd, level, name, &value, &size)) ?: value;
}

int set_timeout(int fd, int name, int ms)
{
	struct timeval limit = { ms / 1000, ms % 1000 * 1000 };

	return result(setsockopt(fd, SOL_SOCKET, name, &limit, sizeof(limit)));
}

int queue_size(int fd, unsigned long request)
{
	int size = 0;

	return result(ioctl(fd, request, &size)) ?: size;
}

int poll_events(int fd)
{
	struct pollfd entry = { fd, POLLIN | POLLOUT | POLLRDHUP };

	poll(&entry, 1, 0);
	return entry.revents;
}

long await_message(int fd)
{
	return recv(fd, NULL, 0, MSG_PEEK | MSG_TRUNC);
}

long fill(int fd, const struct msg *msg)
{
	long count = 0, outcome;

	while ((outcome = record_send(fd, msg, MSG_DONTWAIT)) > 0)
		count++;
	return outcome == -EAGAIN ? count : outcome;
}

static bool local_connect(void)
{
	int listener = listen_service("pair", 1);

	client = new_socket();
	if (listener < 0 || connect_service(client, "pair"))
		return complain("cannot connect: %m");
	server = accept(listener, NULL, NULL);
	close(listener);
	return server >= 0;
}

const struct transport local_transport = { .connect = local_connect };

static bool settle(void)
{
	return !pair_transport->settle || pair_transport->settle();
}

static bool add_agreements(bool rpc)
{
	for (const struct agreement *a = agreements; a->name; a++)
		if (a->rpc == rpc && agreement_add(a->name, a->id, a->carriage))
			return complain("cannot add the agreement %s", a->name);
	return true;
}

bool rpc_agreements_add(void)
{
	return add_agreements(true);
}

bool enter_namespace(const struct transport *transport)
{
	pair_transport = transport;
	if (unshare(CLONE_NEWNET))
		return complain("unshare: %m");
	return add_agreements(false) && (!transport->start || transport->start());
}

static unsigned int promises(const struct agreement *agreement, struct end end)
{
	if (agreement->id == MCP)
		return NPAMP_PROTOCOL_CHECKS(NPAMP_CLASS_MCP);
	if (agreement->id != LMOS)
		return 0;
	return end.checks ? NPAMP_PROTOCOL_CHECKS(NPAMP_CLASS_LMOS) : NPAMP_PROTOCOL_CHECKS_TYPE;
}

bool configure(int fd, struct end end)
{
	int error = set_option(fd, SOL_NPAMP, NPAMP_RECORD_MODE, !end.plain) ?:
		    set_timeout(fd, SO_RCVTIMEO, PATIENCE_MS) ?:
		    set_timeout(fd, SO_SNDTIMEO, PATIENCE_MS);

	if (!error && end.ceiling)
		error = set_option(fd, SOL_NPAMP, NPAMP_MAX_EFFECT, end.ceiling);
	for (const struct agreement *a = agreements; a->name && !error; a++)
		if (end.only ? !strcmp(end.only, a->name) : !a->rpc || end.rpc)
			error = add_protocol(fd, a->name, promises(a, end));
	return !error || complain("cannot set the options: errno %d", -error);
}

bool pair_connect(struct end client_end, struct end server_end)
{
	close(client);
	close(server);
	return pair_transport->connect() && configure(client, client_end) &&
	       configure(server, server_end);
}

static bool send_succeeded(int fd, long outcome)
{
	struct npamp_refusal why = { };
	socklen_t size = sizeof(why);

	if (outcome > 0)
		return settle();
	getsockopt(fd, SOL_NPAMP, NPAMP_REFUSAL, &why, &size);
	return complain("send: errno %ld, reason %d", -outcome, why.reason);
}

bool sent(int fd, const struct msg *msg)
{
	return send_succeeded(fd, record_send(fd, msg, 0));
}

bool received(int fd, const struct msg *want)
{
	long size = record_recv(fd, 0);
	struct msg allowed = *want;

	if (size <= 0)
		return complain("recv: %ld", size);
	if (size != NPAMP_ALIGN(got->len))
		return complain("recv: %ld octets for a record of %u", size, got->len);
	if (pair_transport->remote && want->error == NPAMP_E_NOT_DELIVERED)
		allowed.flags &= got->flags | ~NPAMP_F_RETRY_SAFE;
	if (pair_transport->remote && (!got->reason || got->reason == NPAMP_R_PEER_ERROR))
		allowed.reason = 0;
	return record_is(got, &allowed);
}

bool opened(const struct msg *request)
{
	struct msg want = *request;

	want.cookie = 0;
	return sent(client, request) && received(server, &want) &&
	       (got->handle || complain("the request has no handle"));
}

bool admitted(const struct msg *request)
{
	struct msg want = *request;

	if (!sent(client, request))
		return false;
	if (record_recv(server, MSG_PEEK | MSG_DONTWAIT) <= 0)
		return complain("the request has not arrived");
	want.cookie = 0;
	want.flags = got->flags & NPAMP_F_TARGETED;
	return received(server, &want);
}

bool open_many(int count)
{
	__u64 batch[128 * (sizeof(struct npamp_record) + MANY_ID) / 8];
	char id[16];

	for (int cookie = 1; cookie <= count;) {
		for (size_t at = 0; at < sizeof(batch); cookie++) {
			sprintf(id, "%0*x", MANY_ID, cookie);
			at += record_build((char *)batch + at,
					   MSG(REQUEST, .cookie = cookie, .id = id));
		}
		if (send(client, batch, sizeof(batch), 0) != sizeof(batch) || !settle() ||
		    recv(server, batch, sizeof(batch), 0) != sizeof(batch))
			return complain("cannot open exchanges up to %d: %m", cookie);
	}
	return true;
}

bool refused(int fd, int reason, const struct msg *msg)
{
	return refusal_is(fd, record_send(fd, msg, 0), reason);
}

bool peer_refuses(int fd, int reason, const struct msg *msg)
{
	struct msg answer = {
		.kind = NPAMP_ERROR,
		.cookie = msg->cookie,
		.error = reason_error(reason),
		.flags = msg->kind == NPAMP_REQUEST ? NPAMP_F_RETRY_SAFE : 0,
	};

	if (!pair_transport->remote)
		return refused(fd, reason, msg) &&
		       (!answer.flags || refusal.flags == answer.flags ||
			complain("the refused request is not safe to retry"));
	if (!sent(fd, msg))
		return false;
	if (msg->kind == NPAMP_NOTIFY)
		return quiet(fd);
	return (poll_events(fd) & POLLIN || complain("not refused")) && received(fd, &answer);
}

bool quiet(int fd)
{
	if (!settle())
		return false;
	if (result(recv(fd, NULL, 0, MSG_DONTWAIT | MSG_PEEK | MSG_TRUNC)) == -EAGAIN)
		return true;
	if (get_option(fd, SOL_NPAMP, NPAMP_RECORD_MODE) == 1 &&
	    record_recv(fd, MSG_DONTWAIT) > 0)
		record_is(got, &(struct msg){ });
	return complain("there is something to read");
}

bool at_end(int fd)
{
	char buffer[1024];
	long size = result(recv(fd, buffer, sizeof(buffer), 0));

	return !size || complain("recv: %ld, not the end", size);
}

bool shut_down(int fd, int how)
{
	return shutdown(fd, how) ? complain("shutdown: %m") : settle();
}

bool closed(int *fd)
{
	close(*fd);
	*fd = -1;
	return settle();
}

bool plain_sent(int fd, const char *text)
{
	long size = result(send(fd, text, strlen(text), 0));

	return send_succeeded(fd, size) && size == strlen(text);
}

bool plain_received(int fd, const char *text)
{
	char buffer[256];
	long size = result(recv(fd, buffer, sizeof(buffer), 0));

	return (size == strlen(text) && !memcmp(buffer, text, size)) ||
	       complain("recv: %ld, and not \"%s\"", size, text);
}

bool plain_fails(int fd, int error, int reason)
{
	char buffer[256];
	long size = result(recv(fd, buffer, sizeof(buffer), 0));

	if (size != -error)
		return complain("recv: %ld, not errno %d", size, error);
	return pair_transport->remote || refusal_is(fd, size, reason);
}

bool plain_peer_refuses(int fd, int reason, const char *text)
{
	char buffer[256];

	if (!pair_transport->remote)
		return refusal_is(fd, result(send(fd, text, strlen(text), 0)), reason);
	return plain_sent(fd, text) &&
	       refusal_is(fd, result(recv(fd, buffer, sizeof(buffer), 0)),
			  NPAMP_R_PEER_ERROR) &&
	       refusal.error == reason_error(reason);
}
