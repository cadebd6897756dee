// SPDX-License-Identifier: GPL-2.0 OR MIT

#include "policy/npamp_address.h"
#include "policy/npamp_attr.h"
#include "policy/npamp_rule.h"
#include "proto/npamp_path.h"
#include "proto/npamp_text.h"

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

/* A path that no message could match would make a rule that confines nobody. */
static int parse_target(struct npamp_rule *rule, char *room, const struct nlattr *attr,
			struct netlink_ext_ack *extack)
{
	struct npamp_span *key = &rule->keys[NPAMP_BY_TARGET];
	u8 path[NPAMP_PATH_KEPT];

	*key = rule->target;
	if (!attr)
		return 0;
	if (!key->len || !npamp_text_is_utf8(*key))
		return NPAMP_NL_FAIL(extack, attr, "a target is UTF-8, and not empty", EINVAL);
	if (*key->data != '/')
		return 0;
	*key = (struct npamp_span){ room, npamp_path_decode(rule->target, path) };
	memcpy(room, path, key->len);
	if (key->len)
		return 0;
	return NPAMP_NL_FAIL(extack, attr,
			     "a path has no query, no empty, . or .. part, and no encoded separator",
			     EINVAL);
}

static int parse_match(struct npamp_rule *rule, struct nlattr **attrs,
		       struct netlink_ext_ack *extack)
{
	struct nlattr *uid = attrs[NPAMP_A_RULE_UID], *cgroup = attrs[NPAMP_A_RULE_CGROUP];
	struct nlattr *peer = attrs[NPAMP_A_RULE_PEER], *service = attrs[NPAMP_A_RULE_SERVICE];
	struct nlattr *protocol = attrs[NPAMP_A_RULE_PROTOCOL];

	rule->uid = uid ? make_kuid(&init_user_ns, nla_get_u32(uid)) : INVALID_UID;

	if (uid && !uid_valid(rule->uid))
		return NPAMP_NL_FAIL(extack, uid, "that is not a uid", EINVAL);
	if (cgroup && !is_canonical(rule->cgroup.data))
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

static int parse_rate(struct npamp_rule *rule, struct nlattr **attrs,
		      struct netlink_ext_ack *extack)
{
	struct nlattr *count = attrs[NPAMP_A_RULE_RATE_COUNT];
	struct nlattr *seconds = attrs[NPAMP_A_RULE_RATE_SECONDS];

	if (!count && !seconds)
		return 0;
	if (!count || !seconds || nla_get_u32(count) - 1 >= NPAMP_MAX_RATE_COUNT ||
	    nla_get_u32(seconds) - 1 >= NPAMP_MAX_RATE_SECONDS)
		return NPAMP_NL_FAIL(extack, count ?: seconds,
				     "a rate is 1 to 1000000 messages in 1 to 86400 seconds",
				     EINVAL);
	if (attrs[NPAMP_A_RULE_DENY])
		return NPAMP_NL_FAIL(extack, count, "a rule that denies has no rate", EINVAL);
	return npamp_rule_alloc_rate(rule, attrs);
}

static int parse_verdict(struct npamp_rule *rule, struct nlattr **attrs,
			 struct netlink_ext_ack *extack)
{
	struct nlattr *ceiling = attrs[NPAMP_A_RULE_MAX_EFFECT], *deny = attrs[NPAMP_A_RULE_DENY];
	struct nlattr *trust = attrs[NPAMP_A_RULE_TRUST_LABELS];
	struct nlattr *listen = attrs[NPAMP_A_RULE_LISTEN];

	if (ceiling ? !!deny : !deny && !attrs[NPAMP_A_RULE_RATE_COUNT])
		return NPAMP_NL_FAIL(extack, deny, "a rule has either a ceiling or denies", EINVAL);
	if (trust && !ceiling)
		return NPAMP_NL_FAIL(extack, trust, "a rule with no ceiling has no labels to trust",
				     EINVAL);
	if (listen && (!deny || *rule->peer || rule->service.snp_type || *rule->protocol ||
		       rule->keys[NPAMP_BY_METHOD].data || rule->target.data))
		return NPAMP_NL_FAIL(extack, listen,
				     "a rule on listening denies, and names only a uid and a cgroup",
				     EINVAL);
	rule->type = listen ? NPAMP_RULE_DENIES_LISTENING :
		     ceiling || deny ? NPAMP_RULE_DECIDES : NPAMP_RULE_LIMITS;
	rule->max_effect = ceiling ? nla_get_u8(ceiling) :
			   deny ? NPAMP_EFFECT_NONE : NPAMP_EFFECT_DESTRUCTIVE;
	rule->trust_labels = trust;
	return 0;
}

static size_t text_size(const struct nlattr *attr)
{
	return attr ? nla_len(attr) : 0;
}

/* Without a @verdict, the result only describes a message. */
struct npamp_rule *npamp_rule_parse(struct nlattr **attrs, bool verdict,
				    struct netlink_ext_ack *extack)
{
	struct nlattr *cgroup = attrs[NPAMP_A_RULE_CGROUP], *method = attrs[NPAMP_A_RULE_METHOD];
	struct nlattr *target = attrs[NPAMP_A_RULE_TARGET];
	size_t size = text_size(cgroup) + text_size(method) + 2 * text_size(target);
	struct npamp_rule *rule = kzalloc(struct_size(rule, text, size), GFP_KERNEL);
	char *text;
	int err;

	if (!rule)
		return ERR_PTR(-ENOMEM);
	refcount_set(&rule->refs, 1);
	text = copy_text(&rule->cgroup, rule->text, cgroup);
	text = copy_text(&rule->keys[NPAMP_BY_METHOD], text, method);
	text = copy_text(&rule->target, text, target);
	err = parse_match(rule, attrs, extack);
	if (!err && verdict)
		err = parse_target(rule, text, target, extack) ?: parse_rate(rule, attrs, extack) ?:
		      parse_verdict(rule, attrs, extack);
	if (!err)
		return rule;
	npamp_rule_release(rule);
	return ERR_PTR(err);
}

void npamp_rule_release(struct npamp_rule *rule)
{
	if (!rule || !refcount_dec_and_test(&rule->refs))
		return;
	npamp_rule_free_rate(rule);
	kfree(rule);
}

/* By path, and not by the cgroup itself, which systemd makes anew at each restart. */
static bool in_subtree(const char *path, struct npamp_span root)
{
	return root.len == 1 ||
	       (!strncmp(path, root.data, root.len) && (!path[root.len] || path[root.len] == '/'));
}

/* Does it match the sender and the service?  Nothing else is looked at. */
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
