// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>

#include "control.h"
#include "daemon.h"
#include "random_netlink.h"
#include "util.h"

#define COMMANDS	(NPAMP_CMD_MAX + 2)
#define POLICIES	32
#define ATTRS		32
#define ONE_OF(table)	((table)[rand_r(random) % (sizeof(table) / sizeof(*(table)))])

static struct shape {
	int type;
	int inner;	/* a nest's policy */
	__u32 length;	/* the most */
} shapes[POLICIES][ATTRS];

/* One more than its number, or 0 if the command takes no attributes. */
static int policy_of[COMMANDS];

static __u32 number_in(struct nlattr *nest, int type)
{
	struct nlattr *attr = nla_find(nla_data(nest), nla_len(nest), type);

	return attr ? nla_get_u32(attr) : 0;
}

/* Each reply has one command, or one attribute of one policy. */
static int learn(struct nl_msg *reply, void *unused)
{
	struct nlattr *attrs[CTRL_ATTR_MAX + 1], *outer, *inner;

	genlmsg_parse(nlmsg_hdr(reply), 0, attrs, CTRL_ATTR_MAX, NULL);
	if (attrs[CTRL_ATTR_OP_POLICY]) {
		outer = nla_data(attrs[CTRL_ATTR_OP_POLICY]);
		policy_of[nla_type(outer) % COMMANDS] = 1 + number_in(outer, CTRL_ATTR_POLICY_DO);
	} else if (attrs[CTRL_ATTR_POLICY]) {
		outer = nla_data(attrs[CTRL_ATTR_POLICY]);
		inner = nla_data(outer);
		shapes[nla_type(outer) % POLICIES][nla_type(inner) % ATTRS] = (struct shape){
			number_in(inner, NL_POLICY_TYPE_ATTR_TYPE),
			number_in(inner, NL_POLICY_TYPE_ATTR_POLICY_IDX) % POLICIES,
			number_in(inner, NL_POLICY_TYPE_ATTR_MAX_LENGTH),
		};
	}
	return NL_OK;
}

bool random_netlink_learn(void)
{
	struct nl_sock *sock = nl_socket_alloc();
	struct nl_msg *request = nlmsg_alloc();
	bool asked;

	genlmsg_put(request, NL_AUTO_PORT, NL_AUTO_SEQ, GENL_ID_CTRL, 0, NLM_F_DUMP,
		    CTRL_CMD_GETPOLICY, 1);
	nla_put_string(request, CTRL_ATTR_FAMILY_NAME, NPAMP_FAMILY_NAME);
	nl_socket_modify_cb(sock, NL_CB_VALID, NL_CB_CUSTOM, learn, NULL);
	asked = !genl_connect(sock) && nl_send_auto(sock, request) > 0 &&
		!nl_recvmsgs_default(sock);
	nlmsg_free(request);
	nl_socket_free(sock);
	return (asked && policy_of[NPAMP_CMD_RULE_NEW]) || complain("cannot read the policies");
}

static void put_value(struct nl_msg *request, int type, struct shape shape, unsigned int *random)
{
	static const char *const words[] = {
		"opaque", "nlip", "self", "a", "b", "/", "/a/", "", "\xff"
	};
	static const __u64 numbers[] = { 0, 1, 1, 2, 3, 4, 0x20, 0x31, 255, 65534, ~0ULL };
	struct sockaddr_npamp addresses[] = { service("a"), inet_address("127.0.0.1", 1), { } };
	__u64 number = ONE_OF(numbers), octets[4096 / 8] = { number };

	if (shape.type == NL_ATTR_TYPE_FLAG)
		nla_put_flag(request, type);
	else if (shape.type >= NL_ATTR_TYPE_U8 && shape.type <= NL_ATTR_TYPE_U64)
		nla_put(request, type, 1 << (shape.type - NL_ATTR_TYPE_U8), &number);
	else if (shape.type != NL_ATTR_TYPE_BINARY)
		nla_put_string(request, type, ONE_OF(words));
	else if (shape.length == sizeof(*addresses))
		nla_put(request, type, shape.length, &ONE_OF(addresses));
	else
		nla_put(request, type, shape.length % sizeof(octets), octets);
}

static void put_attrs(struct nl_msg *request, const struct shape *policy, unsigned int *random)
{
	for (int type = 1; type < ATTRS; type++) {
		struct shape shape = policy[type];
		struct nlattr *nest;

		if (!(rand_r(random) % 200))
			shape = (struct shape){ NL_ATTR_TYPE_BINARY, 0, rand_r(random) % 40 };
		if (!shape.type || rand_r(random) % 5 < 2)
			continue;
		if (shape.type != NL_ATTR_TYPE_NESTED) {
			put_value(request, type, shape, random);
			continue;
		}
		nest = nla_nest_start(request, type | NLA_F_NESTED);
		put_attrs(request, shapes[shape.inner], random);
		if (nest)
			nla_nest_end(request, nest);
	}
}

int random_netlink_send(unsigned int *random)
{
	int command = rand_r(random) % COMMANDS;
	bool dump = !(rand_r(random) % 4);
	struct nl_msg *request = control_request(command, dump ? NLM_F_DUMP : 0);

	if (policy_of[command] && !dump)
		put_attrs(request, shapes[policy_of[command] - 1], random);
	return control_send(request, NULL, NULL);
}
