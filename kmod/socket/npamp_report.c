// SPDX-License-Identifier: GPL-2.0
/* For a service that makes checks of its own: who is calling, and what it has refused. */

#include "npamp_judge.h"
#include "policy/npamp_history.h"
#include "socket/npamp_sockopt.h"

static bool is_service(const struct npamp_end *end)
{
	return end->assoc->offer && npamp_end_side(end);
}

int npamp_get_caller(struct npamp_sock *nsk, char __user *value, int __user *len, int room)
{
	struct npamp_end *end = npamp_sock_end(&nsk->sk);
	struct npamp_caller_info *info;
	int err;

	if (!end)
		return -ENOTCONN;
	info = kzalloc(sizeof(*info), GFP_KERNEL);
	if (!info)
		return -ENOMEM;
	if (npamp_end_is_local(end->peer)) {
		struct npamp_sock *peer = npamp_sk(end->peer->sk);

		mutex_lock(&peer->lock);
		info->uid = from_kuid_munged(current_user_ns(), peer->caller.uid);
		info->pid = pid_vnr(peer->caller.pid);
		if (is_service(end))
			strscpy_pad(info->cgroup, peer->caller.cgroup, sizeof(info->cgroup));
		mutex_unlock(&peer->lock);
	} else {
		info->uid = -1;
		strscpy_pad(info->peer, end->peer->sender.peer, sizeof(info->peer));
	}
	err = npamp_sockopt_give(value, len, room, info, sizeof(*info));
	kfree(info);
	return err;
}

/* An ingress may refuse a request before it has connected. */
static int report_unconnected(struct npamp_sock *nsk, const struct npamp_msg *msg,
			      enum npamp_reason reason)
{
	static const struct sockaddr_npamp nowhere = { .snp_family = AF_NPAMP };
	struct npamp_net *nn = npamp_net(&nsk->sk);
	char protocol[NPAMP_NAME_SIZE];
	struct npamp_caller caller;
	struct npamp_attempt attempt = {
		.socket = nsk->id,
		.sender = { &caller, .service = &nowhere },
		.msg = msg->kind ? msg : NULL,
		.protocol = protocol,
		.reported = true,
	};
	int err = npamp_caller_capture(&caller);

	if (err)
		return err;
	mutex_lock(&nsk->lock);
	memcpy(protocol, nsk->opt.carried[0].name, sizeof(protocol));
	mutex_unlock(&nsk->lock);

	mutex_lock(&nn->lock);
	attempt.host = nn->host;
	attempt.sender.netns = npamp_net_sandbox_id(nn);
	npamp_history_add(nn, &attempt, reason);
	mutex_unlock(&nn->lock);
	npamp_caller_release(&caller);
	return 0;
}

static int report(struct npamp_sock *nsk, const struct npamp_report *given)
{
	struct npamp_end *end = npamp_sock_end(&nsk->sk);
	bool own = given->flags & NPAMP_REPORT_OWN;
	struct npamp_msg msg = {
		.kind = given->kind,
		.label = given->label,
		.effect = given->effect,
		.method = given->method,
		.method_len = given->method_len,
		.target = given->target,
		.target_len = given->target_len,
	};

	if (!given->reason || given->reason >= __NPAMP_R_COUNT || given->kind > NPAMP_RESUME ||
	    given->effect > NPAMP_EFFECT_DESTRUCTIVE || (given->flags & ~NPAMP_REPORT_OWN))
		return -EINVAL;
	/* A client that could speak for its service could write any user into the history. */
	if (!own && !(end && is_service(end)))
		return end ? -EPERM : -ENOTCONN;
	npamp_count_refusal(npamp_net(&nsk->sk), given->reason);
	if (!end)
		return report_unconnected(nsk, &msg, given->reason);

	npamp_assoc_lock(end->assoc);
	npamp_judge_record_refusal(own ? end : end->peer, &msg, given->reason, end);
	npamp_assoc_commit(end->assoc);
	return 0;
}

int npamp_set_report(struct npamp_sock *nsk, sockptr_t value, unsigned int len)
{
	struct npamp_report *given;
	int err;

	if (len != sizeof(*given))
		return -EINVAL;
	given = memdup_sockptr(value, len);
	if (IS_ERR(given))
		return PTR_ERR(given);
	err = report(nsk, given);
	kfree(given);
	return err;
}
