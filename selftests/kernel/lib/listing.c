// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <linux/npamp.h>
#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>

#include "listing.h"
#include "util.h"

struct listed listed;

void listing_keep(struct nlattr **attrs, struct nlmsghdr *reply, void *unused)
{
	if (listed.count < sizeof(listed.replies) / sizeof(*listed.replies))
		listed.replies[listed.count++] = memcpy(malloc(reply->nlmsg_len), reply,
							reply->nlmsg_len);
}

static void forget_rows(void)
{
	while (listed.count)
		free(listed.replies[--listed.count]);
}

int listing(int command)
{
	forget_rows();
	return control_dump(command, listing_keep, NULL) ? -1 : listed.count;
}

struct nlattr *listed_attr(int row, int type)
{
	return row < listed.count ? nlmsg_find_attr(listed.replies[row], GENL_HDRLEN, type) : NULL;
}

static __u64 number_in(const struct nlattr *attr)
{
	__u64 value = 0;

	nla_memcpy(&value, attr, sizeof(value));
	return value;
}

__u64 listed_number(int row, int type)
{
	return number_in(listed_attr(row, type));
}

/* A flag counts as 1. */
__u64 listed_nested(int row, int nest, int type)
{
	struct nlattr *outer = listed_attr(row, nest);
	struct nlattr *attr = outer ? nla_find(nla_data(outer), nla_len(outer), type) : NULL;

	return attr && !nla_len(attr) ? 1 : number_in(attr);
}

const char *listed_text(int row, int type)
{
	static char octets[257];

	octets[nla_memcpy(octets, listed_attr(row, type), sizeof(octets) - 1)] = 0;
	return octets;
}

const char *listed_service(int row, int type)
{
	struct nlattr *attr = listed_attr(row, type);

	return attr ? ((struct sockaddr_npamp *)nla_data(attr))->snp_service : "";
}

bool listed_mentions(int row, const char *text)
{
	return memmem(listed.replies[row], listed.replies[row]->nlmsg_len, text, strlen(text));
}

pid_t initial_pid(void)
{
	return read_number("/run/initial-proc/self/stat", "");
}

struct nl_sock *monitor_attach(bool calls)
{
	struct nl_msg *request = control_request(NPAMP_CMD_MONITOR_ATTACH, 0);
	struct nl_sock *sock = nl_socket_alloc();

	genl_connect(sock);
	nlmsg_hdr(request)->nlmsg_type = genl_ctrl_resolve(sock, NPAMP_FAMILY_NAME);
	if (calls)
		nla_put_flag(request, NPAMP_A_MONITOR_CALLS);
	return nl_send_sync(sock, request) ? NULL : sock;
}

int monitor_next(struct nl_sock *monitor)
{
	static union {
		struct nlmsghdr header;
		char room[8192];
	} event;
	long size;

	/* ENOBUFS says once that events were lost. */
	do {
		size = result(recv(nl_socket_get_fd(monitor), &event, sizeof(event), MSG_DONTWAIT));
	} while (size == -ENOBUFS);
	if (size <= 0)
		return 0;
	forget_rows();
	listing_keep(NULL, &event.header, NULL);
	return genlmsg_hdr(&event.header)->cmd;
}

bool monitor_has(struct nl_sock *monitor, int command)
{
	int next;

	do {
		next = monitor_next(monitor);
	} while (next && next != command);
	return next;
}
