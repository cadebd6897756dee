// SPDX-License-Identifier: MIT
#include <errno.h>

#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>

#include "control.h"
#include "util.h"

bool control_explained;

struct call {
	control_fn *each;
	void *arg;
	int error;
};

static int on_reply(struct nl_msg *msg, void *arg)
{
	struct nlattr *attrs[CONTROL_ATTRS];
	struct call *call = arg;

	if (genlmsg_parse(nlmsg_hdr(msg), 0, attrs, CONTROL_ATTRS - 1, NULL))
		call->error = EPROTO;
	else if (call->each)
		call->each(attrs, nlmsg_hdr(msg), call->arg);
	return NL_OK;
}

static int on_error(struct sockaddr_nl *from, struct nlmsgerr *err, void *arg)
{
	struct nlmsghdr *ack = (void *)((char *)err - NLMSG_HDRLEN);
	struct call *call = arg;

	call->error = -err->error;
	control_explained = nlmsg_find_attr(ack, sizeof(*err),
					    NLMSGERR_ATTR_MSG);
	return NL_STOP;
}

struct nl_msg *control_request(int command, int flags)
{
	struct nl_msg *request = nlmsg_alloc();

	genlmsg_put(request, NL_AUTO_PORT, NL_AUTO_SEQ, 0, 0, flags, command,
		    NPAMP_FAMILY_VERSION);
	return request;
}

/* A socket per call, since tests change namespace and credentials. */
int control_send(struct nl_msg *request, control_fn *each, void *arg)
{
	struct call call = { .each = each, .arg = arg };
	struct nl_sock *sock = nl_socket_alloc();
	int family, fd, on = 1;

	family = genl_connect(sock) ?: genl_ctrl_resolve(sock, NPAMP_FAMILY_NAME);
	fd = nl_socket_get_fd(sock);
	setsockopt(fd, SOL_NETLINK, NETLINK_EXT_ACK, &on, sizeof(on));
	setsockopt(fd, SOL_NETLINK, NETLINK_CAP_ACK, &on, sizeof(on));
	nl_socket_modify_cb(sock, NL_CB_VALID, NL_CB_CUSTOM, on_reply, &call);
	nl_socket_modify_err_cb(sock, NL_CB_CUSTOM, on_error, &call);
	/* A command with a reply ends with that, and the others with an ack. */
	if (each)
		nl_socket_disable_auto_ack(sock);
	if (nlmsg_hdr(request)->nlmsg_len > 16384)
		setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &nlmsg_hdr(request)->nlmsg_len, 4);
	nlmsg_hdr(request)->nlmsg_type = family;
	control_explained = false;

	if (family < 0 || nl_send_auto(sock, request) < 0 ||
	    nl_recvmsgs_default(sock) < 0)
		call.error = call.error ?: EIO;
	nl_socket_free(sock);
	nlmsg_free(request);
	return call.error;
}

int control_dump(int command, control_fn *each, void *arg)
{
	return control_send(control_request(command, NLM_F_DUMP), each, arg);
}

static int agreement(int command, const char *name, int id, int carriage)
{
	struct nl_msg *request = control_request(command, 0);

	if (name)
		nla_put_string(request, NPAMP_A_AGREEMENT_NAME, name);
	if (id >= 0)
		nla_put_u16(request, NPAMP_A_AGREEMENT_ID, id);
	if (carriage)
		nla_put_u8(request, NPAMP_A_AGREEMENT_CLASS, carriage);
	return control_send(request, NULL, NULL);
}

int agreement_add(const char *name, int id, int carriage)
{
	return agreement(NPAMP_CMD_AGREEMENT_NEW, name, id, carriage);
}

int agreement_del(const char *name)
{
	return agreement(NPAMP_CMD_AGREEMENT_DEL, name, -1, 0);
}

struct query {
	int key;
	__s64 value;
};

static void find_counter(struct nlattr **attrs, struct nlmsghdr *reply,
			 void *arg)
{
	struct query *query = arg;

	if (attrs[query->key])
		query->value = nla_get_u64(attrs[query->key]);
}

static void find_refusals(struct nlattr **attrs, struct nlmsghdr *reply,
			  void *arg)
{
	struct nlattr *nest, *inner[NPAMP_A_REFUSALS_MAX + 1];
	struct query *query = arg;
	int left;

	query->value = 0;
	nlmsg_for_each_attr(nest, reply, GENL_HDRLEN, left) {
		if (nla_type(nest) != NPAMP_A_STATS_REFUSALS ||
		    nla_parse_nested(inner, NPAMP_A_REFUSALS_MAX, nest, NULL))
			continue;
		if (nla_get_u16(inner[NPAMP_A_REFUSALS_REASON]) == query->key)
			query->value = nla_get_u64(inner[NPAMP_A_REFUSALS_COUNT]);
	}
}

static __s64 stats(control_fn *find, int key)
{
	struct query query = { .key = key, .value = -1 };

	control_send(control_request(NPAMP_CMD_STATS_GET, 0), find, &query);
	return query.value;
}

__s64 counter(int attr)
{
	return stats(find_counter, attr);
}

__s64 refusal_count(int reason)
{
	return stats(find_refusals, reason);
}

static void copy_objects(struct nlattr **attrs, struct nlmsghdr *reply,
			 void *arg)
{
	long long *objects = arg;

	for (int i = NPAMP_A_STATS_SOCKETS; i <= NPAMP_A_STATS_BUFFERS; i++)
		*objects++ = attrs[i] ? (long long)nla_get_u64(attrs[i]) : -1;
}

bool no_objects(void)
{
	long long n[4];
	int error;

	/* The last reference may be dropped by a worker or after a grace period. */
	for (int waited = 0; waited < PATIENCE_MS / 4; waited += 10) {
		error = control_send(control_request(NPAMP_CMD_STATS_GET, 0),
				     copy_objects, n);
		if (error)
			return complain("cannot read the counters: errno %d", error);
		if (!(n[0] | n[1] | n[2] | n[3]))
			return true;
		nap_ms(10);
	}
	return complain("left: %lld sockets, %lld associations, %lld exchanges, %lld buffers",
			n[0], n[1], n[2], n[3]);
}
