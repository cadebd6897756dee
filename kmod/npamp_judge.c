// SPDX-License-Identifier: GPL-2.0

#include "npamp_judge.h"
#include "npamp_shortcut.h"
#include "npamp_trace.h"
#include "policy/npamp_history.h"
#include "policy/npamp_match.h"
#include "policy/npamp_policy.h"

/* What one sender's messages have met under one namespace's rules. */
struct npamp_verdicts {
	u64 generation;
	struct npamp_match_cache caches[NPAMP_RULE_LIMITS + 1];
};

/* The state of judging one message.  It lasts for one RCU read-side critical section. */
struct npamp_inquiry {
	struct npamp_end *from;
	struct npamp_question asked;
	struct npamp_grounds grounds;
	bool overrated;		/* it may reach several targets that each have a rate */
	bool targeted;		/* a verdict took the message's word for its target */
	unsigned int rated_count;
	/* Each index of each namespace can give two rules with a rate. */
	struct npamp_rule_ref {
		const struct npamp_policy *policy;
		u32 rule;
		bool in_sandbox;
	} decider, unsure, rated[8];
};

/*
 * The kernel reads no payload, so it knows what a message does only as far as the receiver has
 * promised to check.  A remote receiver has promised nothing.
 */
static void use_promise(struct npamp_inquiry *inquiry, struct npamp_carriage carriage,
			const struct npamp_operation *op, const struct npamp_msg *msg)
{
	const struct npamp_end *to = inquiry->from->peer;
	struct npamp_question *asked = &inquiry->asked;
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

	catalog = npamp_end_catalog(to, carried - to->opt->carried);
	listed = catalog ? npamp_catalog_effect(catalog, op->kind, asked->target) : 0;
	inquiry->targeted = listed;
	inquiry->grounds.catalog = listed ? catalog : NULL;
	inquiry->grounds.slot = carried - to->opt->carried;
	/* Querying or cancelling an action does not have the effect of invoking it. */
	if (listed && (!op->floor || op->kind != NPAMP_TARGET_ACTION)) {
		asked->effect = max(asked->effect, listed);
		asked->claim = false;
	}
}

static void note_rate(struct npamp_inquiry *inquiry, struct npamp_rule_ref ref)
{
	if (ref.rule != NPAMP_NO_RULE && ref.policy->rules[ref.rule]->rate &&
	    inquiry->asked.reach != NPAMP_REACH_HOUSEKEEPING)
		inquiry->rated[inquiry->rated_count++] = ref;
}

/* Returns the rule that matches in one index, and notes the rates that count the message. */
static __always_inline u32 consult_index(struct npamp_inquiry *inquiry, struct npamp_rule_ref ref,
					 struct npamp_verdicts *verdicts, enum npamp_rule_type type)
{
	struct npamp_match match;

	if (!ref.policy->index[type].count)
		return NPAMP_NO_RULE;
	match = npamp_match_find(ref.policy, type, &verdicts->caches[type], &inquiry->asked);
	inquiry->targeted |= match.targeted != NPAMP_NO_RULE;
	if (unlikely(match.rated[0] < match.rule)) {
		ref.rule = match.rated[0];
		note_rate(inquiry, ref);
		/* Counting it against one of two would let it pass the other's rate. */
		if (match.rated[1] < match.rule && !inquiry->overrated) {
			inquiry->overrated = true;
			inquiry->unsure = ref;
		}
	}
	ref.rule = match.rule;
	note_rate(inquiry, ref);
	return match.rule;
}

/* Returns 0, or the reason for which the rules of @nn refuse the message. */
static int consult(struct npamp_inquiry *inquiry, struct npamp_net *nn,
		   struct npamp_verdicts *verdicts)
{
	struct npamp_rule_ref ref = {
		.policy = rcu_dereference(nn->policy),
		.in_sandbox = nn != inquiry->from->assoc->nn,
	};

	if (!ref.policy)
		return 0;
	inquiry->grounds.generations += ref.policy->generation;
	if (unlikely(verdicts->generation != ref.policy->generation)) {
		memset(verdicts, 0, sizeof(*verdicts));
		verdicts->generation = ref.policy->generation;
	}
	consult_index(inquiry, ref, verdicts, NPAMP_RULE_LIMITS);
	ref.rule = consult_index(inquiry, ref, verdicts, NPAMP_RULE_DECIDES);
	if (ref.rule == NPAMP_NO_RULE)
		return 0;
	inquiry->decider = ref;
	return npamp_rule_refusal(ref.policy->rules[ref.rule], &inquiry->asked);
}

static u32 spend_at(struct npamp_inquiry *inquiry, unsigned int at, int messages)
{
	const struct npamp_rule_ref *ref = &inquiry->rated[at];

	return npamp_rate_spend(ref->policy->rules[ref->rule]->rate, inquiry->asked.sender,
				messages);
}

static void refund(struct npamp_inquiry *inquiry, unsigned int budgets)
{
	while (budgets--)
		spend_at(inquiry, budgets, -1);
}

/* Take the message from every budget that counts it, or from none. */
static int spend(struct npamp_inquiry *inquiry)
{
	for (unsigned int at = 0; at < inquiry->rated_count; at++) {
		u32 wait = spend_at(inquiry, at, 1);

		if (likely(!wait))
			continue;
		inquiry->decider = inquiry->rated[at];
		WRITE_ONCE(inquiry->from->retry_after_ms, wait);
		refund(inquiry, at);
		return NPAMP_R_RATE;
	}
	return 0;
}

static noinline void keep_decision(const struct npamp_inquiry *inquiry)
{
	const struct npamp_rule_ref *ref = &inquiry->decider;
	struct npamp_end *from = inquiry->from;

	npamp_rule_release(from->decision.rule);
	from->decision = npamp_policy_decision(ref->policy, ref->rule, ref->in_sandbox);
	from->judged_effect = inquiry->asked.effect;
}

static void offer_shortcut(struct npamp_inquiry *inquiry, const struct npamp_operation *op,
			   const struct npamp_msg *msg)
{
	const struct npamp_rule_ref *rated = inquiry->rated;

	if (!op || inquiry->rated_count > 1 ||
	    (msg->kind != NPAMP_REQUEST && msg->kind != NPAMP_NOTIFY))
		return;
	if (inquiry->rated_count)
		inquiry->grounds.rate = rated->policy->rules[rated->rule]->rate;
	npamp_shortcut_learn(inquiry->from, op, msg, &inquiry->grounds);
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
 * those of the host if that is a sandbox.  Returns 0, a reason or a negative errno.
 *
 * @receiver_refusal is what the receiver's own checks gave.  It is returned if the rules have
 * nothing against the message, and no budget is spent unless it is 0.
 */
noinline __flatten int npamp_judge(struct npamp_end *from, struct npamp_carriage carriage,
				   const struct npamp_work *work, struct npamp_msg *msg,
				   int receiver_refusal)
{
	const struct npamp_options *opt = npamp_end_options(from);
	const struct npamp_carried *carried = npamp_options_find(opt, msg->protocol);
	bool http = carriage.class == NPAMP_CARRIAGE_HTTP;
	struct npamp_inquiry inquiry __uninitialized;
	int reason;

	npamp_assoc_assert_locked(from->assoc);
	if (!carried)
		return NPAMP_R_NO_AGREEMENT;
	if (unlikely(!from->verdicts[0]) && allocate_verdicts(from))
		return -ENOMEM;
	msg->audited = npamp_audit_is_on(from);
	inquiry.from = from;
	inquiry.grounds = (struct npamp_grounds){};
	inquiry.overrated = false;
	inquiry.targeted = false;
	inquiry.rated_count = 0;
	inquiry.decider = (struct npamp_rule_ref){ .rule = NPAMP_NO_RULE };
	inquiry.asked = (struct npamp_question){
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
		use_promise(&inquiry, carriage, work->op, msg);
	reason = consult(&inquiry, from->nn, from->verdicts[0]);
	if (!reason && from->nn != from->assoc->nn)
		reason = consult(&inquiry, from->assoc->nn, from->verdicts[1]);
	if (unlikely(inquiry.overrated) && !reason) {
		inquiry.decider = inquiry.unsure;
		reason = NPAMP_R_RULE_DENIED;
	}
	if (unlikely(receiver_refusal == NPAMP_JUDGE_REFUND))
		refund(&inquiry, inquiry.rated_count);
	reason = reason ?: receiver_refusal ?: spend(&inquiry);
	if (unlikely(reason || msg->audited))
		keep_decision(&inquiry);
	else if (npamp_carriage_is_checked(carriage))
		offer_shortcut(&inquiry, work->op, msg);
	rcu_read_unlock();

	/* A resume has its opener's target, which was checked then. */
	if (inquiry.targeted && !http && msg->kind != NPAMP_RESUME)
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

/* Put a message in the history that was refused just now: by @reporter, or else by the kernel. */
noinline void npamp_judge_record_refusal(struct npamp_end *from, const struct npamp_msg *msg,
					 enum npamp_reason reason, const struct npamp_end *reporter)
{
	bool reported = reporter;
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
	if (from->assoc->offer && !npamp_end_side(from) && reporter != from)
		this_cpu_inc(from->assoc->offer->counts->refused);
	npamp_history_add(from->nn, &attempt, reason);
}
