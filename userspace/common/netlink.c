// SPDX-License-Identifier: MIT
#include <errno.h>
#include <netlink/genl/ctrl.h>
#include <stdbool.h>
#include <string.h>

#include "netlink.h"
#include "text.h"

#define REQUEST_SIZE	(128 << 10)

struct talk {
	struct netlink *nl;
	netlink_reply_fn *fn;
	void *arg;
	int err;
	bool done;
};

static int netlink_fail(struct netlink *nl, int err, const char *text)
{
	if (!text && err == -EPERM)
		text = "this needs CAP_NET_ADMIN on the host, not in a container; run it as root";
	snprintf(nl->error, sizeof(nl->error), "%s", text ?: strerror(-err));
	nl->error_offset = 0;
	return err;
}

int netlink_open(struct netlink *nl)
{
	int on = 1, fd, err;

	nl->sock = must(nl_socket_alloc());
	err = genl_connect(nl->sock);
	if (err) {
		netlink_close(nl);
		return netlink_fail(nl, -EIO, nl_geterror(err));
	}

	fd = nl_socket_get_fd(nl->sock);
	setsockopt(fd, SOL_NETLINK, NETLINK_EXT_ACK, &on, sizeof(on));
	setsockopt(fd, SOL_NETLINK, NETLINK_CAP_ACK, &on, sizeof(on));
	nl_socket_set_buffer_size(nl->sock, 2 * REQUEST_SIZE, 2 * REQUEST_SIZE);

	nl->family = genl_ctrl_resolve(nl->sock, NPAMP_FAMILY_NAME);
	if (nl->family >= 0)
		return 0;
	netlink_close(nl);
	return netlink_fail(nl, -EAFNOSUPPORT,
			    "the npamp module is not loaded; as root, run: modprobe npamp");
}

void netlink_close(struct netlink *nl)
{
	nl_socket_free(nl->sock);
	nl->sock = NULL;
}

struct nl_msg *netlink_request(const struct netlink *nl, int cmd, int flags)
{
	struct nl_msg *msg = must(nlmsg_alloc_size(NLMSG_SPACE(REQUEST_SIZE)));

	genlmsg_put(msg, NL_AUTO_PORT, NL_AUTO_SEQ, nl->family, 0, flags, cmd,
		    NPAMP_FAMILY_VERSION);
	return msg;
}

void netlink_make_room(struct nl_msg *request, size_t size)
{
	size += nlmsg_hdr(request)->nlmsg_len;
	if (size > nlmsg_get_max_size(request))
		must(nlmsg_expand(request, 2 * size) ? NULL : request);
}

/* An ack and the end of a dump both hold an errno; attributes are at @skip. */
static int talk_finish(struct talk *talk, struct nlmsghdr *end, int skip)
{
	struct nlattr *text = NULL, *offset = NULL;
	int err = *(int *)nlmsg_data(end);

	if (end->nlmsg_flags & NLM_F_ACK_TLVS) {
		text = nlmsg_find_attr(end, skip, NLMSGERR_ATTR_MSG);
		offset = nlmsg_find_attr(end, skip, NLMSGERR_ATTR_OFFS);
	}
	if (err) {
		talk->err = netlink_fail(talk->nl, err,
					 text ? nla_get_string(text) : NULL);
		talk->nl->error_offset = netlink_number(offset);
	}
	talk->done = true;
	return NL_STOP;
}

static int on_message(struct nl_msg *msg, void *arg)
{
	struct nlmsghdr *reply = nlmsg_hdr(msg);
	struct talk *talk = arg;

	if (reply->nlmsg_flags & NLM_F_DUMP_INTR)
		talk->err = netlink_fail(talk->nl, -EINTR, "the list keeps changing; try again");
	if (reply->nlmsg_type == NLMSG_ERROR)
		return talk_finish(talk, reply, sizeof(struct nlmsgerr));
	if (reply->nlmsg_type == NLMSG_DONE)
		return talk_finish(talk, reply, sizeof(int));

	/* After a failure, read on to the end so that the socket stays usable. */
	if (talk->fn && !talk->err) {
		talk->err = talk->fn(reply, talk->arg);
		if (talk->err)
			netlink_fail(talk->nl, talk->err, NULL);
	}
	return NL_SKIP;
}

/* A request must fit the send buffer whole.  Returns false without privilege. */
static bool fit_buffer(struct netlink *nl, struct nl_msg *request)
{
	int size = nlmsg_hdr(request)->nlmsg_len;

	return size <= REQUEST_SIZE ||
	       !setsockopt(nl_socket_get_fd(nl->sock), SOL_SOCKET, SO_SNDBUFFORCE, &size,
			   sizeof(size));
}

int netlink_talk(struct netlink *nl, struct nl_msg *request,
		 netlink_reply_fn *fn, void *arg)
{
	struct talk talk = { .nl = nl, .fn = fn, .arg = arg };
	struct nl_cb *cb;
	int err;

	if (!fit_buffer(nl, request)) {
		nlmsg_free(request);
		return netlink_fail(nl, -EPERM, NULL);
	}
	err = nl_send_auto(nl->sock, request);
	cb = must(nl_cb_alloc(NL_CB_DEFAULT));
	nl_cb_set(cb, NL_CB_MSG_IN, NL_CB_CUSTOM, on_message, &talk);
	while (err >= 0 && !talk.done)
		err = nl_recvmsgs(nl->sock, cb);
	nl_cb_put(cb);
	nlmsg_free(request);
	return err < 0 ? netlink_fail(nl, -EIO, nl_geterror(err)) : talk.err;
}

__u64 netlink_number(const struct nlattr *attr)
{
	switch (attr ? nla_len(attr) : 0) {
	case sizeof(__u8):
		return nla_get_u8(attr);
	case sizeof(__u16):
		return nla_get_u16(attr);
	case sizeof(__u32):
		return nla_get_u32(attr);
	case sizeof(__u64):
		return nla_get_u64(attr);
	}
	return 0;
}

const char *netlink_text(const struct nlattr *attr)
{
	return attr ? nla_get_string(attr) : NULL;
}
