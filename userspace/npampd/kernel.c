// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>
#include <linux/npamp.h>

#include "kernel.h"

/* Room for an event of every handshake, so that no reply is dropped. */
#define RECEIVE_BUFFER	(4 << 20)

#define KEM_FIELD(name, member) \
	{ NPAMP_A_KEM_##name, offsetof(struct kem_values, member), \
	  sizeof(((struct kem_values *)0)->member) }

static const struct kem_field {
	int attr;
	size_t offset, size;
} kem_fields[] = {
	KEM_FIELD(SHARE, share),
	KEM_FIELD(CIPHERTEXT, ciphertext),
	KEM_FIELD(PRIVATE_KEY, private_key),
	KEM_FIELD(SECRET, secret),
	{}
};

struct call {
	struct kernel *kernel;
	netlink_reply_fn *take;
	void *into;
};

/* Unlike event_active(), a timer lets the connections in progress have their turn first. */
void kernel_expect_work(struct kernel *kernel)
{
	evtimer_add(kernel->work, &(struct timeval){});
}

/* An event may come between any request and its reply. */
static int on_message(struct nlmsghdr *message, void *arg)
{
	struct call *call = arg;

	if (genlmsg_hdr(message)->cmd != NPAMP_CMD_HANDSHAKE_READY)
		return call->take ? call->take(message, call->into) : -EPROTO;
	kernel_expect_work(call->kernel);
	return 0;
}

static int ask(struct kernel *kernel, int cmd, netlink_reply_fn *take, void *into)
{
	struct call call = { kernel, take, into };

	return netlink_talk(&kernel->nl, netlink_request(&kernel->nl, cmd, 0), on_message, &call);
}

static int tell(struct kernel *kernel, struct nl_msg *request)
{
	return netlink_talk(&kernel->nl, request, on_message, &(struct call){ .kernel = kernel });
}

static int tell_secret(struct kernel *kernel, struct nl_msg *request)
{
	struct nlmsghdr *header = nlmsg_hdr(request);
	int err;

	/* A second reference, so that it is erased before it is freed. */
	nlmsg_get(request);
	err = tell(kernel, request);
	explicit_bzero(header, header->nlmsg_len);
	nlmsg_free(request);
	return err;
}

static struct nl_msg *request_about(struct kernel *kernel, int cmd, __u64 id)
{
	struct nl_msg *request = netlink_request(&kernel->nl, cmd, 0);

	nla_put_u64(request, NPAMP_A_HANDSHAKE_ID, id);
	return request;
}

int kernel_attach(struct kernel *kernel)
{
	int size = RECEIVE_BUFFER, err = netlink_open(&kernel->nl);

	if (err)
		return err;
	setsockopt(nl_socket_get_fd(kernel->nl.sock), SOL_SOCKET, SO_RCVBUFFORCE,
		   &size, sizeof(size));
	nl_socket_disable_msg_peek(kernel->nl.sock);
	return ask(kernel, NPAMP_CMD_DAEMON_ATTACH, NULL, NULL);
}

/* Between requests the only messages are events, which have no content. */
void kernel_read_events(int fd, short what, void *kernel)
{
	while (recv(fd, NULL, 0, MSG_DONTWAIT) >= 0 || errno == ENOBUFS)
		kernel_expect_work(kernel);
}

static int take_offer(struct nlmsghdr *reply, void *into)
{
	struct nlattr *attrs[NPAMP_A_HANDSHAKE_MAX + 1];
	struct offer *offer = into;
	__u64 pinned;

	if (netlink_parse(reply, attrs) || !attrs[NPAMP_A_HANDSHAKE_FD])
		return -EPROTO;
	offer->id = netlink_number(attrs[NPAMP_A_HANDSHAKE_ID]);
	offer->fd = netlink_number(attrs[NPAMP_A_HANDSHAKE_FD]);
	offer->server = attrs[NPAMP_A_HANDSHAKE_SERVER];
	pinned = netlink_number(attrs[NPAMP_A_HANDSHAKE_GENERATION]);
	offer->pinned = NULL;
	if (pinned >= NPAMP_OLDEST_GENERATION && pinned <= NPAMP_NEWEST_GENERATION)
		offer->pinned = npamp_generation(pinned);
	return 0;
}

int kernel_accept(struct kernel *kernel, struct offer *offer)
{
	return ask(kernel, NPAMP_CMD_HANDSHAKE_ACCEPT, take_offer, offer);
}

int kernel_verify(struct kernel *kernel, __u64 id, const __u8 *key, int generation)
{
	struct nl_msg *request = request_about(kernel, NPAMP_CMD_HANDSHAKE_VERIFY, id);

	nla_put(request, NPAMP_A_HANDSHAKE_KEY, NPAMP_KEY_SIZE, key);
	nla_put_u8(request, NPAMP_A_HANDSHAKE_GENERATION, generation);
	return tell(kernel, request);
}

int kernel_fail(struct kernel *kernel, __u64 id, int reason)
{
	struct nl_msg *request = request_about(kernel, NPAMP_CMD_HANDSHAKE_DONE, id);

	nla_put_u16(request, NPAMP_A_HANDSHAKE_REASON, reason);
	return tell(kernel, request);
}

int kernel_complete(struct kernel *kernel, __u64 id, const struct session *session,
		    const void *input, size_t input_len)
{
	struct nl_msg *request = request_about(kernel, NPAMP_CMD_HANDSHAKE_DONE, id);
	const struct tls *tls = &session->tls;

	nla_put(request, NPAMP_A_HANDSHAKE_MASTER, HASH_SIZE, session->handshake.master);
	nla_put(request, NPAMP_A_HANDSHAKE_TLS_TX_SECRET, HASH_SIZE, tls->tx.secret);
	nla_put(request, NPAMP_A_HANDSHAKE_TLS_RX_SECRET, HASH_SIZE, tls->rx.secret);
	nla_put_u64(request, NPAMP_A_HANDSHAKE_TLS_TX_SEQ, tls->tx.records);
	nla_put_u64(request, NPAMP_A_HANDSHAKE_TLS_RX_SEQ, tls->rx.records);
	if (SSL_get_key_update_type(tls->ssl) != SSL_KEY_UPDATE_NONE)
		nla_put_flag(request, NPAMP_A_HANDSHAKE_TLS_UPDATE_OWED);
	if (input_len)
		nla_put(request, NPAMP_A_HANDSHAKE_INPUT, input_len, input);
	return tell_secret(kernel, request);
}

static int take_job(struct nlmsghdr *reply, void *into)
{
	struct nlattr *attrs[NPAMP_A_KEM_MAX + 1];
	struct kem_values *job = into;

	if (netlink_parse(reply, attrs))
		return -EPROTO;
	job->id = netlink_number(attrs[NPAMP_A_KEM_ID]);
	for (const struct kem_field *field = kem_fields; field->attr; field++)
		if (nla_memcpy(into + field->offset, attrs[field->attr], field->size))
			job->present |= 1U << field->attr;
	explicit_bzero(genlmsg_data(genlmsg_hdr(reply)), genlmsg_len(genlmsg_hdr(reply)));
	return 0;
}

int kernel_kem_get(struct kernel *kernel, struct kem_values *job)
{
	return ask(kernel, NPAMP_CMD_KEM_GET, take_job, job);
}

int kernel_kem_done(struct kernel *kernel, const struct kem_values *result)
{
	struct nl_msg *request = netlink_request(&kernel->nl, NPAMP_CMD_KEM_DONE, 0);

	nla_put_u64(request, NPAMP_A_KEM_ID, result->id);
	for (const struct kem_field *field = kem_fields; field->attr; field++)
		if (result->present & 1U << field->attr)
			nla_put(request, field->attr, field->size,
				(const char *)result + field->offset);
	return tell_secret(kernel, request);
}
