// SPDX-License-Identifier: MIT
#include <errno.h>
#include <unistd.h>

#include <netlink/genl/genl.h>

#include "rule.h"
#include "util.h"

static void put_text(struct nl_msg *request, int type, const char *text)
{
	if (text)
		nla_put_string(request, type, text);
}

static void put_match(struct nl_msg *request, const struct rule *rule)
{
	struct sockaddr_npamp address = service(rule->service ?: "");

	if (rule->uid)
		nla_put_u32(request, NPAMP_A_RULE_UID, rule->uid);
	if (rule->service)
		nla_put(request, NPAMP_A_RULE_SERVICE, sizeof(address), &address);
	put_text(request, NPAMP_A_RULE_CGROUP, rule->cgroup);
	put_text(request, NPAMP_A_RULE_PEER, rule->peer);
	put_text(request, NPAMP_A_RULE_PROTOCOL, rule->protocol);
	put_text(request, NPAMP_A_RULE_METHOD, rule->method);
	put_text(request, NPAMP_A_RULE_TARGET, rule->target);
	if (rule->listen)
		nla_put_flag(request, NPAMP_A_RULE_LISTEN);
}

static void put_rule(struct nl_msg *request, const struct rule *rule)
{
	put_match(request, rule);
	if (rule->position)
		nla_put_u32(request, NPAMP_A_RULE_POSITION, rule->position);
	if (rule->trust)
		nla_put_flag(request, NPAMP_A_RULE_TRUST_LABELS);
	if (rule->rate) {
		nla_put_u32(request, NPAMP_A_RULE_RATE_COUNT, rule->rate);
		nla_put_u32(request, NPAMP_A_RULE_RATE_SECONDS, rule->seconds ?: 86400);
	}
	if (rule->ceiling)
		nla_put_u8(request, NPAMP_A_RULE_MAX_EFFECT, rule->ceiling);
	else if (!rule->rate)
		nla_put_flag(request, NPAMP_A_RULE_DENY);
}

int rule_add(const struct rule *rule)
{
	struct nl_msg *request = control_request(NPAMP_CMD_RULE_NEW, 0);

	put_rule(request, rule);
	return control_send(request, NULL, NULL);
}

int rule_del(int position)
{
	struct nl_msg *request = control_request(NPAMP_CMD_RULE_DEL, 0);

	nla_put_u32(request, NPAMP_A_RULE_POSITION, position);
	return control_send(request, NULL, NULL);
}

int reserve(const char *name, uid_t uid)
{
	struct nl_msg *request = control_request(NPAMP_CMD_RESERVATION_NEW, 0);

	nla_put_string(request, NPAMP_A_RESERVATION_SERVICE, name);
	nla_put_u32(request, NPAMP_A_RESERVATION_UID, uid);
	return control_send(request, NULL, NULL);
}

static void copy_agreement(struct nlattr **attrs, struct nlmsghdr *reply, void *request)
{
	nla_put(request, NPAMP_A_CONFIG_AGREEMENT | NLA_F_NESTED,
		nlmsg_attrlen(reply, GENL_HDRLEN), nlmsg_attrdata(reply, GENL_HDRLEN));
}

int rules_replace(const struct rule *rules, int count)
{
	struct nl_msg *request = control_request(NPAMP_CMD_CONFIG_SET, 0);

	nlmsg_expand(request, (32 << 10) + count * 128);
	control_dump(NPAMP_CMD_AGREEMENT_GET, copy_agreement, request);
	for (int i = 0; i < count; i++) {
		struct nlattr *nest = nla_nest_start(request, NPAMP_A_CONFIG_RULE | NLA_F_NESTED);

		put_rule(request, &rules[i]);
		nla_nest_end(request, nest);
	}
	return control_send(request, NULL, NULL);
}

static void read_position(struct nlattr **attrs, struct nlmsghdr *reply, void *arg)
{
	struct nlattr *position = attrs[NPAMP_A_RULE_POSITION];

	*(int *)arg = position ? nla_get_u32(position) : 0;
}

int rule_check(const struct rule *message)
{
	struct nl_msg *request = control_request(NPAMP_CMD_RULE_CHECK, 0);
	int position = -1;

	put_match(request, message);
	control_send(request, read_position, &position);
	return position;
}

static int call_as(uid_t uid, int (*call)(int fd, const char *name), int fd, const char *name)
{
	int outcome = result(seteuid(uid)) ?: call(fd, name);

	return result(seteuid(0)) ?: outcome;
}

int connect_as(uid_t uid, int fd, const char *name)
{
	return call_as(uid, connect_service, fd, name);
}

int bind_as(uid_t uid, int fd, const char *name)
{
	return call_as(uid, bind_service, fd, name);
}

static int bind_and_listen(int fd, const char *name)
{
	return bind_service(fd, name) ?: result(listen(fd, 4096));
}

int listen_as(uid_t uid, const char *name, struct end end)
{
	int fd = new_socket();
	int outcome = configure(fd, end) ? call_as(uid, bind_and_listen, fd, name) : -EIO;

	if (outcome)
		close(fd);
	return outcome ?: fd;
}

bool pair_join(int fd, uid_t uid, int listener, const char *name)
{
	int outcome = connect_as(uid, fd, name);

	close(client);
	close(server);
	client = fd;
	server = outcome ? -1 : accept(listener, NULL, NULL);
	return !outcome || complain("connect: errno %d", -outcome);
}

bool pair_connect_as(uid_t uid, const char *name, struct end client_end)
{
	int listener = listen_service(name, 1);
	bool joined = pair_join(new_socket(), uid, listener, name);

	close(listener);
	return joined && configure(client, client_end) && configure(server, ANY);
}
