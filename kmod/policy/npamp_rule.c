// SPDX-License-Identifier: GPL-2.0

#include "policy/npamp_address.h"
#include "policy/npamp_genl.h"
#include "policy/npamp_rule.h"

const struct nla_policy npamp_rule_policy[NPAMP_A_RULE_MAX + 1] = {
	[NPAMP_A_RULE_POSITION] = NLA_POLICY_MIN(NLA_U32, 1),
	[NPAMP_A_RULE_UID] = { .type = NLA_U32 },
	[NPAMP_A_RULE_CGROUP] = { .type = NLA_NUL_STRING, .len = NPAMP_CGROUP_MAX },
	[NPAMP_A_RULE_PEER] = NPAMP_NL_NAME(NPAMP_NAME_SIZE),
	[NPAMP_A_RULE_SERVICE] = NLA_POLICY_EXACT_LEN(sizeof(struct sockaddr_npamp)),
	[NPAMP_A_RULE_PROTOCOL] = NPAMP_NL_NAME(NPAMP_NAME_SIZE),
	[NPAMP_A_RULE_METHOD] = { .type = NLA_NUL_STRING, .len = U8_MAX },
	[NPAMP_A_RULE_MAX_EFFECT] = NLA_POLICY_RANGE(NLA_U8, NPAMP_EFFECT_READ_ONLY,
						     NPAMP_EFFECT_DESTRUCTIVE),
	[NPAMP_A_RULE_DENY] = { .type = NLA_FLAG },
	[NPAMP_A_RULE_TRUST_LABELS] = { .type = NLA_FLAG },
};

/* A path that the kernel would never give would make a rule that confines nobody. */
static bool is_canonical(const char *path)
{
	if (*path != '/')
		return false;
	if (!path[1])
		return true;
	do {
		size_t len = strcspn(++path, "/");

		if (len <= 2 && strspn(path, ".") == len)
			return false;
		path += len;
	} while (*path);
	return true;
}

static char *copy_text(struct npamp_span *span, char *to, const struct nlattr *attr)
{
	if (!attr)
		return to;
	*span = (struct npamp_span){ to, strscpy(to, nla_data(attr), nla_len(attr)) };
	return to + span->len + 1;
}

static int parse_match(struct npamp_rule *rule, struct nlattr **attrs,
		       struct netlink_ext_ack *extack)
{
	struct nlattr *uid = attrs[NPAMP_A_RULE_UID], *cgroup = attrs[NPAMP_A_RULE_CGROUP];
	struct nlattr *peer = attrs[NPAMP_A_RULE_PEER], *service = attrs[NPAMP_A_RULE_SERVICE];
	struct nlattr *protocol = attrs[NPAMP_A_RULE_PROTOCOL];

	copy_text(&rule->method, copy_text(&rule->cgroup, rule->text, cgroup),
		  attrs[NPAMP_A_RULE_METHOD]);
	rule->uid = uid ? make_kuid(&init_user_ns, nla_get_u32(uid)) : INVALID_UID;

	if (uid && !uid_valid(rule->uid))
		return NPAMP_NL_FAIL(extack, uid, "that is not a uid", EINVAL);
	if (cgroup && !is_canonical(rule->text))
		return NPAMP_NL_FAIL(extack, cgroup,
				     "a cgroup path begins with / and has no empty, . or .. part",
				     EINVAL);
	if (peer && (uid || cgroup))
		return NPAMP_NL_FAIL(extack, peer, "a remote peer has no uid or cgroup", EINVAL);
	if (service && npamp_address_read(&rule->service, nla_data(service), nla_len(service)))
		return NPAMP_NL_FAIL(extack, service, "that is not an address", EINVAL);
	return (peer ? npamp_nl_get_name(rule->peer, NPAMP_NAME_SIZE, peer, extack) : 0) ?:
	       (protocol ?
		npamp_nl_get_name(rule->protocol, NPAMP_NAME_SIZE, protocol, extack) : 0);
}

static int parse_verdict(struct npamp_rule *rule, struct nlattr **attrs,
			 struct netlink_ext_ack *extack)
{
	struct nlattr *ceiling = attrs[NPAMP_A_RULE_MAX_EFFECT], *deny = attrs[NPAMP_A_RULE_DENY];
	struct nlattr *trust = attrs[NPAMP_A_RULE_TRUST_LABELS];

	if (!ceiling == !deny)
		return NPAMP_NL_FAIL(extack, deny, "a rule has either a ceiling or denies", EINVAL);
	if (trust && deny)
		return NPAMP_NL_FAIL(extack, trust, "a rule that denies has no labels to trust",
				     EINVAL);
	rule->max_effect = ceiling ? nla_get_u8(ceiling) : NPAMP_EFFECT_NONE;
	rule->trust_labels = trust;
	return 0;
}

/* Without a @verdict, the result only describes a message. */
struct npamp_rule *npamp_rule_parse(struct nlattr **attrs, bool verdict,
				    struct netlink_ext_ack *extack)
{
	struct nlattr *cgroup = attrs[NPAMP_A_RULE_CGROUP], *method = attrs[NPAMP_A_RULE_METHOD];
	size_t text_size = (cgroup ? nla_len(cgroup) : 0) + (method ? nla_len(method) : 0);
	struct npamp_rule *rule = kzalloc(struct_size(rule, text, text_size), GFP_KERNEL);
	int err;

	if (!rule)
		return ERR_PTR(-ENOMEM);
	refcount_set(&rule->refs, 1);
	err = parse_match(rule, attrs, extack) ?: verdict ? parse_verdict(rule, attrs, extack) : 0;
	if (!err)
		return rule;
	kfree(rule);
	return ERR_PTR(err);
}

void npamp_rule_release(struct npamp_rule *rule)
{
	if (rule && refcount_dec_and_test(&rule->refs))
		kfree(rule);
}

bool npamp_rule_put(struct sk_buff *skb, const struct npamp_rule *rule, u32 position)
{
	return !nla_put_u32(skb, NPAMP_A_RULE_POSITION, position) &&
	       npamp_nl_put_uid(skb, NPAMP_A_RULE_UID, rule->uid) &&
	       npamp_nl_put_name(skb, NPAMP_A_RULE_CGROUP, rule->cgroup.data) &&
	       npamp_nl_put_name(skb, NPAMP_A_RULE_PEER, rule->peer) &&
	       npamp_nl_put_address(skb, NPAMP_A_RULE_SERVICE, &rule->service) &&
	       npamp_nl_put_name(skb, NPAMP_A_RULE_PROTOCOL, rule->protocol) &&
	       !(rule->method.data &&
		 nla_put_string(skb, NPAMP_A_RULE_METHOD, rule->method.data)) &&
	       !(rule->trust_labels && nla_put_flag(skb, NPAMP_A_RULE_TRUST_LABELS)) &&
	       !(rule->max_effect ? nla_put_u8(skb, NPAMP_A_RULE_MAX_EFFECT, rule->max_effect) :
				    nla_put_flag(skb, NPAMP_A_RULE_DENY));
}

/* By path, and not by the cgroup itself, which systemd makes anew at each restart. */
static bool in_subtree(const char *path, struct npamp_span root)
{
	return root.len == 1 ||
	       (!strncmp(path, root.data, root.len) && (!path[root.len] || path[root.len] == '/'));
}

/* Does it match the sender and the service?  The protocol and method are not looked at. */
bool npamp_rule_covers(const struct npamp_rule *rule, const struct npamp_sender *sender)
{
	const struct npamp_caller *caller = sender->caller;

	if (uid_valid(rule->uid) && !(caller && uid_eq(rule->uid, caller->uid)))
		return false;
	if (rule->cgroup.data && !(caller && in_subtree(caller->cgroup, rule->cgroup)))
		return false;
	if (*rule->peer && (caller || strcmp(rule->peer, sender->peer)))
		return false;
	return !rule->service.snp_type || npamp_address_covers(&rule->service, sender->service);
}
