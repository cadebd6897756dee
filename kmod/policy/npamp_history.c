// SPDX-License-Identifier: GPL-2.0

#include "policy/npamp_history.h"
#include "policy/npamp_monitor.h"

#define MAX_ENTRIES	512
/* A repeat of one of the latest is counted there, so a loop cannot wipe out the rest. */
#define REPEAT_WINDOW	16
/* In a full list, a sender that has this many entries gives up its own oldest. */
#define FAIR_SHARE	32

/* The namespace's history_lock covers it once it is in the list. */
struct npamp_refused {
	struct list_head list;
	u64 serial;
	u64 count;
	/* Of the latest occurrence */
	u64 time;
	u64 socket;
	pid_t pid;

	/* A repeat is the same in all of this, down to the padding. */
	struct {
		struct npamp_decision decision;
		struct sockaddr_npamp source;
		struct sockaddr_npamp service;
		kuid_t uid;
		u32 netns;
		u16 reason;
		bool reported;
		u8 kind;
		u8 label;
		u8 effect;
		u8 ceiling;
		u8 method_len;
		u8 target_len;
		u8 method[U8_MAX];
		u8 target[U8_MAX];
		char protocol[NPAMP_NAME_SIZE];
		char peer[NPAMP_NAME_SIZE];
		char cgroup[NPAMP_SHOWN_CGROUP];
	} what;
};

static bool put_entry(struct sk_buff *skb, const void *object)
{
	const struct npamp_refused *entry = object;
	const typeof(entry->what) *what = &entry->what;

	return !nla_put_u64_64bit(skb, NPAMP_A_REFUSAL_SERIAL, entry->serial,
				  NPAMP_A_REFUSAL_PAD) &&
	       !nla_put_u64_64bit(skb, NPAMP_A_REFUSAL_TIME, entry->time, NPAMP_A_REFUSAL_PAD) &&
	       !nla_put_u64_64bit(skb, NPAMP_A_REFUSAL_COUNT, entry->count, NPAMP_A_REFUSAL_PAD) &&
	       !nla_put_u64_64bit(skb, NPAMP_A_REFUSAL_SOCKET, entry->socket,
				  NPAMP_A_REFUSAL_PAD) &&
	       !nla_put_u16(skb, NPAMP_A_REFUSAL_REASON, what->reason) &&
	       npamp_nl_put_uid(skb, NPAMP_A_REFUSAL_UID, what->uid) &&
	       npamp_nl_put_u32(skb, NPAMP_A_REFUSAL_PID, entry->pid) &&
	       npamp_nl_put_u32(skb, NPAMP_A_REFUSAL_NETNS, what->netns) &&
	       npamp_nl_put_name(skb, NPAMP_A_REFUSAL_CGROUP, what->cgroup) &&
	       npamp_nl_put_name(skb, NPAMP_A_REFUSAL_PEER, what->peer) &&
	       npamp_nl_put_address(skb, NPAMP_A_REFUSAL_SOURCE, &what->source) &&
	       npamp_nl_put_address(skb, NPAMP_A_REFUSAL_SERVICE, &what->service) &&
	       npamp_nl_put_u8(skb, NPAMP_A_REFUSAL_KIND, what->kind) &&
	       npamp_nl_put_name(skb, NPAMP_A_REFUSAL_PROTOCOL, what->protocol) &&
	       npamp_nl_put_octets(skb, NPAMP_A_REFUSAL_METHOD, what->method, what->method_len) &&
	       npamp_nl_put_octets(skb, NPAMP_A_REFUSAL_TARGET, what->target, what->target_len) &&
	       npamp_nl_put_flag(skb, NPAMP_A_REFUSAL_REPORTED, what->reported) &&
	       !(what->kind && nla_put_u8(skb, NPAMP_A_REFUSAL_LABEL, what->label)) &&
	       npamp_nl_put_u8(skb, NPAMP_A_REFUSAL_EFFECT, what->effect) &&
	       npamp_nl_put_u8(skb, NPAMP_A_REFUSAL_CEILING, what->ceiling) &&
	       npamp_decision_put_nested(skb, NPAMP_A_REFUSAL_RULE, &what->decision);
}

static void free_entry(struct npamp_refused *entry)
{
	npamp_rule_release(entry->what.decision.rule);
	kfree(entry);
}

static u8 keep_text(u8 *to, struct npamp_span text)
{
	u8 len = min_t(u32, npamp_span_before_query(text).len, U8_MAX);

	npamp_copy_short(to, (struct npamp_span){ text.data, len });
	return len;
}

/*
 * Without the memory the refusal is still counted, but not remembered.  The host's entries are
 * not charged, so that no sender can keep its own out.  Any user can make other namespaces.
 */
static struct npamp_refused *describe(struct npamp_net *nn, const struct npamp_attempt *attempt,
				      enum npamp_reason reason)
{
	gfp_t gfp = nn->net->user_ns == &init_user_ns ? GFP_KERNEL | __GFP_NOWARN :
							NPAMP_GFP_UNTHROTTLED;
	struct npamp_refused *entry = kzalloc(sizeof(*entry), gfp);
	const struct npamp_sender *sender = &attempt->sender;
	const struct npamp_msg *msg = attempt->msg;

	if (!entry)
		return NULL;
	entry->time = ktime_get_real_ns();
	entry->socket = attempt->socket;
	entry->what.reason = reason;
	entry->what.reported = attempt->reported;
	entry->what.decision = attempt->decision;
	if (attempt->decision.rule)
		npamp_rule_hold(attempt->decision.rule);
	entry->what.netns = sender->netns;
	entry->what.service = *sender->service;
	entry->what.uid = sender->caller ? sender->caller->uid : INVALID_UID;
	if (sender->caller) {
		entry->pid = pid_nr(sender->caller->pid);
		strscpy_pad(entry->what.cgroup, sender->caller->cgroup, sizeof(entry->what.cgroup));
	}
	if (sender->peer)
		strscpy_pad(entry->what.peer, sender->peer, sizeof(entry->what.peer));
	/* The port is different each time, and says nothing. */
	if (attempt->source) {
		entry->what.source = *attempt->source;
		entry->what.source.snp_port = 0;
	}
	if (!msg)
		return entry;
	entry->what.kind = msg->kind;
	entry->what.label = msg->label;
	entry->what.effect = msg->effect;
	entry->what.ceiling = attempt->ceiling;
	strscpy_pad(entry->what.protocol, attempt->protocol, NPAMP_NAME_SIZE);
	entry->what.method_len = keep_text(entry->what.method, npamp_msg_method(msg));
	entry->what.target_len = keep_text(entry->what.target, npamp_msg_target(msg));
	return entry;
}

static struct npamp_refused *find_repeat(struct npamp_net *nn, const struct npamp_refused *new)
{
	struct npamp_refused *entry;
	unsigned int seen = 0;

	lockdep_assert_held(&nn->history_lock);
	list_for_each_entry_reverse(entry, &nn->history, list) {
		if (!memcmp(&entry->what, &new->what, sizeof(new->what)))
			return entry;
		if (++seen == REPEAT_WINDOW)
			break;
	}
	return NULL;
}

static struct npamp_refused *find_victim(struct npamp_net *nn, const struct npamp_refused *new)
{
	struct npamp_refused *entry, *oldest = NULL;
	unsigned int count = 0;

	lockdep_assert_held(&nn->history_lock);
	list_for_each_entry(entry, &nn->history, list) {
		if (!uid_eq(entry->what.uid, new->what.uid) ||
		    strcmp(entry->what.peer, new->what.peer))
			continue;
		oldest = oldest ?: entry;
		if (++count == FAIR_SHARE)
			return oldest;
	}
	return list_first_entry(&nn->history, struct npamp_refused, list);
}

/* A repeat takes the place of its earlier entry, so the list stays in order of time. */
static void record(struct npamp_net *nn, struct npamp_refused *entry)
{
	struct npamp_refused *old;

	if (!entry)
		return;
	mutex_lock(&nn->history_lock);
	old = find_repeat(nn, entry);
	entry->count = old ? old->count + 1 : 1;
	entry->serial = ++nn->last_refusal;
	if (!old && nn->history_count == MAX_ENTRIES)
		old = find_victim(nn, entry);
	if (old)
		list_del(&old->list);
	else
		nn->history_count++;
	list_add_tail(&entry->list, &nn->history);
	npamp_monitor_tell(nn, NPAMP_CMD_REFUSED, put_entry, entry);
	mutex_unlock(&nn->history_lock);
	if (old)
		free_entry(old);
}

void npamp_history_add(struct npamp_net *nn, const struct npamp_attempt *attempt,
		       enum npamp_reason reason)
{
	record(nn, describe(nn, attempt, reason));
	if (attempt->host)
		record(attempt->host, describe(attempt->host, attempt, reason));
	npamp_rule_release(attempt->decision.rule);
}

void npamp_history_free(struct npamp_net *nn)
{
	struct npamp_refused *entry, *next;

	list_for_each_entry_safe(entry, next, &nn->history, list)
		free_entry(entry);
}

int npamp_refusal_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct npamp_net *nn = npamp_pernet(sock_net(skb->sk));
	u64 *listed = npamp_nl_cursor(cb), *count = listed + 1;
	struct npamp_refused *entry;

	mutex_lock(&nn->history_lock);
	/* It follows a repeat to its new place, and the count ends it in a flood. */
	list_for_each_entry(entry, &nn->history, list) {
		if (entry->serial <= *listed)
			continue;
		if (*count == MAX_ENTRIES || !npamp_nl_dump_one(skb, cb, put_entry, entry))
			break;
		*listed = list_is_last(&entry->list, &nn->history) ? U64_MAX : entry->serial;
		++*count;
	}
	mutex_unlock(&nn->history_lock);
	return skb->len;
}
