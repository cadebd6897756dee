// SPDX-License-Identifier: GPL-2.0 OR MIT

#include "policy/npamp_agreement.h"
#include "policy/npamp_check.h"
#include "policy/npamp_match.h"

/* Fill in what the mapping knows of such a message, if its protocol has one. */
static void ask_mapping(struct list_head *agreements, struct npamp_question *asked)
{
	const struct npamp_agreement *agreement = npamp_agreement_find(agreements, asked->protocol);
	const struct npamp_mapping *mapping;
	const struct npamp_operation *op;

	mapping = npamp_mapping_of(agreement ? agreement->class :
					       npamp_mapping_class(asked->protocol));
	if (!mapping->name || !asked->method.data)
		return;
	op = npamp_operation_find(mapping, asked->method.data, asked->method.len);
	asked->effect = (op ? op->floor : mapping->unknown_floor) ?: asked->effect;
	if (!asked->method.len && mapping->session_method) {
		asked->session_method = mapping->session_method;
		asked->reach = NPAMP_REACH_ANY;
		asked->by_path = true;
	} else if (mapping->flags & NPAMP_MAPPING_CHECKED) {
		asked->by_path = false;
		if (!op || op->reach != NPAMP_REACH_ONE)
			asked->reach = op ? op->reach : NPAMP_REACH_ANY;
		else if (!asked->target.len)
			asked->reach = NPAMP_REACH_ANY;
	}
}

/*
 * The rule that would decide what @message describes, or NPAMP_NO_RULE.  @attrs, which it was
 * parsed from, may also give its effect, or ask about its sender's offering a service instead.
 */
u32 npamp_check_find_rule(const struct npamp_policy *policy, struct list_head *agreements,
			  const struct npamp_rule *message, struct nlattr **attrs)
{
	struct npamp_caller caller = { .uid = message->uid, .cgroup = "/" };
	struct npamp_sender sender = {
		.caller = *message->peer ? NULL : &caller,
		.peer = message->peer,
		.service = &message->service,
	};
	struct npamp_question asked = {
		.sender = &sender,
		.protocol = message->protocol,
		.method = message->keys[NPAMP_BY_METHOD],
		.target = message->target,
		.reach = message->target.len ? NPAMP_REACH_ONE : NPAMP_REACH_NONE,
		.effect = NPAMP_EFFECT_READ_ONLY,
		.by_path = message->target.len && *message->target.data == '/',
	};
	struct npamp_match_cache cache = {};

	if (message->cgroup.data)
		caller.cgroup = (char *)message->cgroup.data;
	if (attrs[NPAMP_A_RULE_LISTEN])
		return npamp_policy_find_listening(policy, &caller);
	ask_mapping(agreements, &asked);
	if (attrs[NPAMP_A_RULE_MAX_EFFECT])
		asked.effect = nla_get_u8(attrs[NPAMP_A_RULE_MAX_EFFECT]);
	if (asked.by_path)
		asked.target = npamp_span_before_query(asked.target);
	return npamp_match_find(policy, NPAMP_RULE_DECIDES, &cache, &asked).rule;
}
