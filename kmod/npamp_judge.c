// SPDX-License-Identifier: GPL-2.0

#include "npamp_judge.h"
#include "npamp_trace.h"
#include "policy/npamp_history.h"
#include "policy/npamp_match.h"

/* What one sender's messages have met under one namespace's rules. */
struct npamp_verdicts {
	u64 generation;
	struct npamp_match_cache caches[NPAMP_RULE_LIMITS + 1];
};

/* One message before the rules.  It lasts for one RCU read-side critical section. */
struct npamp_hearing {
	struct npamp_end *from;
	struct npamp_question asked;
	bool targeted;		/* a verdict took the message's word for its target */
	unsigned int rated_count;
	/* Each index of each namespace can give two rules with a rate. */
	struct npamp_cited {
		const struct npamp_policy *policy;
		u32 rule;
		bool in_sandbox;
	} decider, rated[8];
};

/* Under RCU: the catalog of the local @end for one of its agreements, or NULL. */
struct npamp_catalog *npamp_end_catalog(const struct npamp_end *end, unsigned int slot)
{
	const struct npamp_offer *own = end->opt->offer, *listener = end->assoc->service;
	struct npamp_catalog *catalog = own ? rcu_dereference(own->catalogs[slot]) : NULL;

	if (catalog || !listener || !npamp_end_side(end))
		return catalog;
	return rcu_dereference(listener->catalogs[slot]);
}

/*
 * The kernel reads no payload, so it knows what a message does only as far as the receiver has
 * promised to check.  A remote receiver has promised nothing.
 */
static void weigh_checked(struct npamp_hearing *hearing, struct npamp_carriage carriage,
			  const struct npamp_operation *op, const struct npamp_msg *msg)
{
	const struct npamp_end *to = hearing->from->peer;
	struct npamp_question *asked = &hearing->asked;
	const struct npamp_catalog *catalog;
	const struct npamp_carried *carried;
	u8 listed;

	carried = npamp_end_is_local(to) ? npamp_options_find(to->opt, msg->protocol) : NULL;
	asked->claim |= !carried;
	if (!carried || !op)
		return;
	if (op->reach != NPAMP_REACH_ONE) {
		asked->reach = op->reach;
		if (op->reach == NPAMP_REACH_HOUSEKEEPING)
			asked->effect = NPAMP_EFFECT_READ_ONLY;
		return;
	}
	if (!msg->target_len || !(carried->flags & NPAMP_PROTOCOL_CHECKS(carriage.mapping)))
		return;
	asked->reach = NPAMP_REACH_ONE;

	catalog = op->floor ? NULL : npamp_end_catalog(to, carried - to->opt->carried);
	listed = catalog ? npamp_catalog_effect(catalog, op->kind, asked->target) : 0;
	if (!listed)
		return;
	asked->effect = max(asked->effect, listed);
	asked->claim = false;
	hearing->targeted = true;
}

static void note_rate(struct npamp_hearing *hearing, struct npamp_cited cited)
{
	if (cited.rule != NPAMP_NO_RULE && cited.policy->rules[cited.rule]->rate)
		hearing->rated[hearing->rated_count++] = cited;
}

/* Returns the rule that matches in one index, and notes the rates that count the message. */
static __always_inline u32 consult_index(struct npamp_hearing *hearing, struct npamp_cited cited,
					 struct npamp_verdicts *verdicts, enum npamp_rule_type type)
{
	struct npamp_match match;

	if (!cited.policy->index[type].count)
		return NPAMP_NO_RULE;
	match = npamp_match_find(cited.policy, type, &verdicts->caches[type], &hearing->asked);
	hearing->targeted |= match.targeted != NPAMP_NO_RULE;
	cited.rule = match.rated;
	note_rate(hearing, cited);
	cited.rule = match.rule;
	note_rate(hearing, cited);
	return match.rule;
}

/* Returns 0, or the reason for which the rules of @nn refuse the message. */
static int consult(struct npamp_hearing *hearing, struct npamp_net *nn,
		   struct npamp_verdicts *verdicts)
{
	struct npamp_cited cited = {
		.policy = rcu_dereference(nn->policy),
		.in_sandbox = nn != hearing->from->assoc->nn,
	};

	if (!cited.policy)
		return 0;
	if (unlikely(verdicts->generation != cited.policy->generation)) {
		memset(verdicts, 0, sizeof(*verdicts));
		verdicts->generation = cited.policy->generation;
	}
	consult_index(hearing, cited, verdicts, NPAMP_RULE_LIMITS);
	cited.rule = consult_index(hearing, cited, verdicts, NPAMP_RULE_DECIDES);
	if (cited.rule == NPAMP_NO_RULE)
		return 0;
	hearing->decider = cited;
	return npamp_rule_refusal(cited.policy->rules[cited.rule], &hearing->asked);
}

static u32 spend_at(struct npamp_hearing *hearing, unsigned int at, int messages)
{
	const struct npamp_cited *cited = &hearing->rated[at];

	return npamp_rate_spend(cited->policy->rules[cited->rule]->rate, hearing->asked.sender,
				messages);
}

/* Take the message from every budget that counts it, or from none. */
static int spend(struct npamp_hearing *hearing)
{
	if (hearing->asked.reach == NPAMP_REACH_HOUSEKEEPING)
		return 0;
	for (unsigned int at = 0; at < hearing->rated_count; at++) {
		u32 wait = spend_at(hearing, at, 1);

		if (likely(!wait))
			continue;
		hearing->decider = hearing->rated[at];
		WRITE_ONCE(hearing->from->retry_after_ms, wait);
		while (at--)
			spend_at(hearing, at, -1);
		return NPAMP_R_RATE;
	}
	return 0;
}

static noinline void keep_decision(const struct npamp_hearing *hearing)
{
	const struct npamp_cited *cited = &hearing->decider;
	struct npamp_end *from = hearing->from;

	npamp_rule_release(from->decision.rule);
	from->decision = npamp_policy_decision(cited->policy, cited->rule, cited->in_sandbox);
	from->judged_effect = hearing->asked.effect;
}

/* Most sockets never meet a rule, so they get their caches only now. */
static noinline int allocate_verdicts(struct npamp_end *from)
{
	for (unsigned int i = from->nn == from->assoc->nn ? 1 : 2; i--;) {
		from->verdicts[i] = from->verdicts[i] ?:
				    kzalloc(sizeof(**from->verdicts), NPAMP_GFP_UNTHROTTLED) ?:
				    kzalloc(sizeof(**from->verdicts), GFP_KERNEL_ACCOUNT);
		if (!from->verdicts[i])
			return -ENOMEM;
	}
	return 0;
}

/*
 * Judge a message whose effect has been set: by the rules of its sender's namespace, and by
 * those of the host if that is a sandbox.  @receiver is what the receiver's own checks gave.
 * It is returned if the rules have nothing against the message, and no budget is spent unless
 * it is 0.  Returns a reason or a negative errno otherwise.
 */
noinline __flatten int npamp_judge(struct npamp_end *from, struct npamp_carriage carriage,
				   const struct npamp_work *work, struct npamp_msg *msg,
				   int receiver)
{
	const struct npamp_options *opt = npamp_end_options(from);
	const struct npamp_carried *carried = npamp_options_find(opt, msg->protocol);
	bool http = carriage.class == NPAMP_CARRIAGE_HTTP;
	struct npamp_hearing hearing __uninitialized;
	int reason;

	npamp_assoc_assert_locked(from->assoc);
	if (!carried)
		return NPAMP_R_NO_AGREEMENT;
	if (unlikely(!from->verdicts[0]) && allocate_verdicts(from))
		return -ENOMEM;
	hearing.from = from;
	hearing.targeted = false;
	hearing.rated_count = 0;
	hearing.decider = (struct npamp_cited){ .rule = NPAMP_NO_RULE };
	hearing.asked = (struct npamp_question){
		.sender = &from->sender,
		.protocol = carried->name,
		.session_method = carriage.session ?
				  npamp_mapping_of(carriage.mapping)->session_method : NULL,
		.method = work->method,
		.target = npamp_msg_target(msg),
		.slot = carried - opt->carried,
		.reach = http ? NPAMP_REACH_ONE : NPAMP_REACH_ANY,
		.effect = msg->effect,
		.claim = msg->claim,
		.by_path = http || carriage.session,
	};

	rcu_read_lock();
	if (npamp_carriage_is_checked(carriage))
		weigh_checked(&hearing, carriage, work->op, msg);
	reason = consult(&hearing, from->nn, from->verdicts[0]);
	if (!reason && from->nn != from->assoc->nn)
		reason = consult(&hearing, from->assoc->nn, from->verdicts[1]);
	reason = reason ?: receiver ?: spend(&hearing);
	msg->audited = npamp_audit_is_on(from);
	if (unlikely(reason || msg->audited))
		keep_decision(&hearing);
	rcu_read_unlock();

	/* A resume has its opener's target, which was checked then. */
	if (hearing.targeted && !http && msg->kind != NPAMP_RESUME)
		msg->flags |= NPAMP_F_TARGETED;
	return reason;
}

/* A correct program meets these whenever it races with the other end. */
static bool is_routine(enum npamp_reason reason)
{
	return reason == NPAMP_R_CANCELLED || reason == NPAMP_R_NO_EXCHANGE ||
	       reason == NPAMP_R_RESUME_UNREAD || reason == NPAMP_R_PEER_CLOSED ||
	       reason == NPAMP_R_SHUT_DOWN;
}

/* Put a message from @from in the history.  The kernel refused it just now, unless @reported. */
noinline void npamp_judge_record_refusal(struct npamp_end *from, const struct npamp_msg *msg,
					 enum npamp_reason reason, bool reported)
{
	const struct npamp_carried *carried;
	struct npamp_attempt attempt = {
		.socket = from->socket_id,
		.host = npamp_end_other_net(from),
		.sender = from->sender,
		.source = npamp_end_is_local(from) ? NULL : from->peer->sender.service,
		.msg = msg->kind || !reported ? msg : NULL,
		.reported = reported,
	};

	npamp_assoc_assert_locked(from->assoc);
	trace_npamp_refuse(from, msg, reason);
	if (is_routine(reason) && !reported)
		return;
	carried = npamp_options_find(npamp_end_options(from), msg->protocol);
	attempt.protocol = carried ? carried->name : "";
	if (!reported && (reason == NPAMP_R_RULE_CEILING || reason == NPAMP_R_RULE_DENIED ||
			  reason == NPAMP_R_RATE))
		swap(attempt.decision, from->decision);
	if (!reported && (reason == NPAMP_R_CEILING || reason == NPAMP_R_UNLABELLED))
		attempt.ceiling = from->peer->opt->max_effect;
	if (from->assoc->service && !npamp_end_side(from))
		this_cpu_inc(from->assoc->service->counts->refused);
	npamp_history_add(from->nn, &attempt, reason);
}
