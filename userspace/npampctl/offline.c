// SPDX-License-Identifier: MIT
#include "common/text.h"
#include "offline.h"
#include "policy/npamp_check.h"
#include "policy/npamp_config.h"

/* The module keys its hashes against other users.  Here there are none, so any odd number does. */
u64 npamp_table_secret[2] = { 0, GOLDEN_RATIO_64 };

/* Only the host knows who has a name.  Take it that somebody does. */
static kuid_t any_owner(struct npamp_net *host, const char *service)
{
	return 0;
}

static int parse_config(struct npamp_config *config, struct netlink *nl, struct nl_msg *file)
{
	struct nlmsghdr *header = nlmsg_hdr(file);
	struct netlink_ext_ack fault = {};
	int err;

	*config = (struct npamp_config){ .owner_of = any_owner };
	err = npamp_config_parse(config, nlmsg_attrdata(header, GENL_HDRLEN),
				 nlmsg_attrlen(header, GENL_HDRLEN), &fault);
	snprintf(nl->error, sizeof(nl->error), "%s", fault.text ?: strerror(-err));
	nl->error_offset = fault.bad_attr ? (char *)fault.bad_attr - (char *)header : 0;
	return err;
}

int offline_check_config(struct netlink *nl, struct nl_msg *file)
{
	struct npamp_config config;
	int err = parse_config(&config, nl, file);

	npamp_config_free(&config);
	return err;
}

static u32 find_rule(struct npamp_config *config, struct nl_msg *question)
{
	struct nlattr *attrs[NPAMP_A_RULE_MAX + 1];
	struct netlink_ext_ack fault = {};
	struct npamp_rule *message;
	u32 rule;

	netlink_parse(nlmsg_hdr(question), attrs);
	message = npamp_rule_parse(attrs, false, &fault);
	if (IS_ERR(message))
		die("%s", fault.text ?: strerror(-PTR_ERR(message)));
	npamp_policy_link(config->policy);
	rule = npamp_check_find_rule(config->policy, &config->agreements, message, attrs);
	npamp_rule_release(message);
	return rule;
}

/* The kernel's reply is the rule's position and its own attributes, or nothing. */
static void put_rule(struct nl_msg *reply, struct nl_msg *file, u32 rule)
{
	struct nlattr *entry;
	u32 number = 0;
	int rest;

	netlink_for_each(entry, nlmsg_hdr(file), rest) {
		if (nla_type(entry) != NPAMP_A_CONFIG_RULE || number++ != rule)
			continue;
		nla_put_u32(reply, NPAMP_A_RULE_POSITION, number);
		nlmsg_append(reply, nla_data(entry), nla_len(entry), NLA_ALIGNTO);
	}
}

void offline_check_rule(struct nl_msg *file, struct nl_msg *question, netlink_reply_fn *fn,
			void *arg)
{
	struct netlink nl = {};
	struct nl_msg *reply = netlink_request(&nl, NPAMP_CMD_RULE_CHECK, 0);
	struct npamp_config config;

	if (parse_config(&config, &nl, file))
		die("%s", nl.error);
	put_rule(reply, file, find_rule(&config, question));
	fn(nlmsg_hdr(reply), arg);
	nlmsg_free(reply);
	npamp_config_free(&config);
}
