// SPDX-License-Identifier: GPL-2.0

#include "npamp_audit.h"
#include "policy/npamp_history.h"
#include "policy/npamp_monitor.h"

/* What is kept of a call until it finishes.  It never holds a payload or a query. */
struct npamp_call {
	struct npamp_link link;		/* in npamp_assoc.calls, by its exchange's address */
	const struct npamp_end *from;
	struct npamp_decision decision;
	u64 began;
	u64 octets[2];			/* by role */
	char protocol[NPAMP_NAME_SIZE];
	bool unverified;		/* the target is only the sender's word */
	u8 kind;
	u8 effect;
	u8 outcome;
	u8 error;
	u8 reason;
	u8 method_len;
	u8 target_len;
	u8 text[];			/* the method, then the target */
};

static bool put_u64(struct sk_buff *skb, int attr, u64 value)
{
	return !nla_put_u64_64bit(skb, attr, value, NPAMP_A_CALL_PAD);
}

static bool put_sender(struct sk_buff *skb, const struct npamp_sender *sender)
{
	char cgroup[NPAMP_SHOWN_CGROUP];

	if (!sender->caller)
		return npamp_nl_put_name(skb, NPAMP_A_CALL_PEER, sender->peer);
	strscpy(cgroup, sender->caller->cgroup, sizeof(cgroup));
	return npamp_nl_put_uid(skb, NPAMP_A_CALL_UID, sender->caller->uid) &&
	       npamp_nl_put_u32(skb, NPAMP_A_CALL_PID, pid_nr(sender->caller->pid)) &&
	       npamp_nl_put_name(skb, NPAMP_A_CALL_CGROUP, cgroup) &&
	       npamp_nl_put_u32(skb, NPAMP_A_CALL_NETNS, sender->netns);
}

static bool put_call(struct sk_buff *skb, const void *object)
{
	const struct npamp_call *call = object;

	return put_u64(skb, NPAMP_A_CALL_TIME, ktime_get_real_ns()) &&
	       put_sender(skb, &call->from->sender) &&
	       npamp_nl_put_address(skb, NPAMP_A_CALL_SERVICE, call->from->sender.service) &&
	       npamp_nl_put_u8(skb, NPAMP_A_CALL_KIND, call->kind) &&
	       npamp_nl_put_name(skb, NPAMP_A_CALL_PROTOCOL, call->protocol) &&
	       npamp_nl_put_octets(skb, NPAMP_A_CALL_METHOD, call->text, call->method_len) &&
	       npamp_nl_put_octets(skb, NPAMP_A_CALL_TARGET, call->text + call->method_len,
				   call->target_len) &&
	       npamp_nl_put_flag(skb, NPAMP_A_CALL_UNVERIFIED, call->unverified) &&
	       npamp_nl_put_u8(skb, NPAMP_A_CALL_EFFECT, call->effect) &&
	       npamp_decision_put_nested(skb, NPAMP_A_CALL_RULE, &call->decision) &&
	       !nla_put_u8(skb, NPAMP_A_CALL_OUTCOME, call->outcome) &&
	       npamp_nl_put_u8(skb, NPAMP_A_CALL_ERROR, call->error) &&
	       !(call->reason && nla_put_u16(skb, NPAMP_A_CALL_REASON, call->reason)) &&
	       put_u64(skb, NPAMP_A_CALL_DURATION_NS,
		       npamp_assoc_now(call->from->assoc) - call->began) &&
	       put_u64(skb, NPAMP_A_CALL_REQUEST_BYTES, call->octets[NPAMP_REQUESTER]) &&
	       put_u64(skb, NPAMP_A_CALL_RESPONSE_BYTES, call->octets[NPAMP_RESPONDER]);
}

/* Send and free @call.  With NULL, the monitors learn that they have lost one. */
static void tell_monitors(const struct npamp_end *from, struct npamp_call *call)
{
	npamp_monitor_tell(from->nn, NPAMP_CMD_CALL_DONE, call ? put_call : NULL, call);
	if (npamp_end_other_net(from))
		npamp_monitor_tell(from->peer->nn, NPAMP_CMD_CALL_DONE, call ? put_call : NULL,
				   call);
	if (call)
		npamp_rule_release(call->decision.rule);
	kfree(call);
}

/*
 * @msg has just been judged and will be delivered.  It is a call that finishes with @ex, or
 * with NULL, one that is finished already.
 */
noinline void npamp_audit_begin(struct npamp_end *from, struct npamp_exchange *ex,
				struct npamp_span method, const struct npamp_msg *msg)
{
	const struct npamp_carried *carried = npamp_options_find(npamp_end_options(from),
								 msg->protocol);
	struct npamp_span target = { msg->target, min_t(u32, msg->target_len, U8_MAX) };
	struct npamp_call *call;
	size_t size;

	npamp_assoc_assert_locked(from->assoc);
	method.len = min_t(u32, npamp_span_before_query(method).len, U8_MAX);
	size = struct_size(call, text, method.len + target.len);
	call = kzalloc(size, NPAMP_GFP_UNTHROTTLED) ?:
	       kzalloc(size, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (call) {
		call->from = from;
		swap(call->decision, from->decision);
		call->began = npamp_assoc_now(from->assoc);
		call->octets[NPAMP_REQUESTER] = msg->payload_len;
		strscpy(call->protocol, carried ? carried->name : "", sizeof(call->protocol));
		call->unverified = target.len && target.data == msg->scope &&
				   !(msg->flags & NPAMP_F_TARGETED);
		call->kind = msg->kind;
		call->effect = max(msg->effect, from->judged_effect);
		call->method_len = method.len;
		call->target_len = target.len;
		npamp_copy_short(call->text, method);
		npamp_copy_short(call->text + method.len, target);
	}
	if (!call || !ex) {
		tell_monitors(from, call);
		return;
	}
	call->link.key = (unsigned long)ex;
	npamp_table_add(&from->assoc->calls, &call->link);
	ex->audited = true;
}

static struct npamp_call *call_of(struct npamp_assoc *assoc, const struct npamp_exchange *ex)
{
	npamp_assoc_assert_locked(assoc);
	return container_of(npamp_table_find(&assoc->calls, (unsigned long)ex), struct npamp_call,
			    link);
}

noinline void npamp_audit_count(struct npamp_assoc *assoc, struct npamp_party *sender, u32 octets)
{
	call_of(assoc, npamp_party_exchange(sender))->octets[sender->role] += octets;
}

noinline void npamp_audit_finish(struct npamp_assoc *assoc, struct npamp_exchange *ex,
				 enum npamp_outcome outcome)
{
	struct npamp_call *call = call_of(assoc, ex);

	npamp_table_del(&assoc->calls, &call->link);
	ex->audited = false;
	call->outcome = outcome;
	call->error = ex->error;
	call->reason = ex->reason;
	tell_monitors(call->from, call);
}
