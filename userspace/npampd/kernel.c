// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>
#include <linux/npamp.h>

#include "crypto.h"
#include "kernel.h"

/* Room for an event of every handshake, so that no reply is dropped. */
#define RECEIVE_BUFFER	(4 << 20)

struct call {
	struct kernel *kernel;
	struct offer *offer;
};

/* An event may come between any request and its reply. */
static int on_message(struct nlmsghdr *message, void *arg)
{
	struct nlattr *attrs[NPAMP_A_HANDSHAKE_MAX + 1];
	struct call *call = arg;

	if (genlmsg_hdr(message)->cmd == NPAMP_CMD_HANDSHAKE_READY) {
		call->kernel->ready = true;
		return 0;
	}
	if (!call->offer || netlink_parse(message, attrs) || !attrs[NPAMP_A_HANDSHAKE_FD])
		return -EPROTO;
	call->offer->id = netlink_number(attrs[NPAMP_A_HANDSHAKE_ID]);
	call->offer->fd = netlink_number(attrs[NPAMP_A_HANDSHAKE_FD]);
	call->offer->server = attrs[NPAMP_A_HANDSHAKE_SERVER];
	return 0;
}

static int talk(struct kernel *kernel, struct nl_msg *request, struct offer *offer)
{
	struct call call = { kernel, offer };

	return netlink_talk(&kernel->nl, request, on_message, &call);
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
	return talk(kernel, netlink_request(&kernel->nl, NPAMP_CMD_DAEMON_ATTACH, 0), NULL);
}

/* Between requests the only messages are events, which have no content. */
void kernel_read_events(struct kernel *kernel)
{
	while (recv(nl_socket_get_fd(kernel->nl.sock), NULL, 0, MSG_DONTWAIT) >= 0 ||
	       errno == ENOBUFS)
		kernel->ready = true;
}

int kernel_accept(struct kernel *kernel, struct offer *offer)
{
	int err;

	kernel->ready = false;
	err = talk(kernel, netlink_request(&kernel->nl, NPAMP_CMD_HANDSHAKE_ACCEPT, 0), offer);
	if (!err)
		kernel->ready = true;
	return err;
}

int kernel_verify(struct kernel *kernel, __u64 id, const __u8 *key)
{
	struct nl_msg *request = request_about(kernel, NPAMP_CMD_HANDSHAKE_VERIFY, id);

	nla_put(request, NPAMP_A_HANDSHAKE_KEY, NPAMP_KEY_SIZE, key);
	return talk(kernel, request, NULL);
}

int kernel_fail(struct kernel *kernel, __u64 id, int reason)
{
	struct nl_msg *request = request_about(kernel, NPAMP_CMD_HANDSHAKE_DONE, id);

	nla_put_u16(request, NPAMP_A_HANDSHAKE_REASON, reason);
	return talk(kernel, request, NULL);
}

int kernel_complete(struct kernel *kernel, __u64 id, const __u8 *master,
		    const void *input, size_t input_len)
{
	struct nl_msg *request = request_about(kernel, NPAMP_CMD_HANDSHAKE_DONE, id);
	struct nlmsghdr *header = nlmsg_hdr(request);
	int err;

	nla_put(request, NPAMP_A_HANDSHAKE_MASTER, HASH_SIZE, master);
	if (input_len)
		nla_put(request, NPAMP_A_HANDSHAKE_INPUT, input_len, input);
	/* A second reference, so that it is erased before it is freed. */
	nlmsg_get(request);
	err = talk(kernel, request, NULL);
	explicit_bzero(header, header->nlmsg_len);
	nlmsg_free(request);
	return err;
}
