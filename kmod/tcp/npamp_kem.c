// SPDX-License-Identifier: GPL-2.0
/*
 * A job stays first in the namespace's list until its result comes, so a daemon
 * that dies in between loses nothing.
 */

#include "policy/npamp_genl.h"
#include "tcp/npamp_kem.h"

const struct nla_policy npamp_kem_policy[NPAMP_A_KEM_MAX + 1] = {
	[NPAMP_A_KEM_ID] = { .type = NLA_U64 },
	[NPAMP_A_KEM_SHARE] = NLA_POLICY_EXACT_LEN(NPAMP_KEM_SHARE_SIZE),
	[NPAMP_A_KEM_CIPHERTEXT] = NLA_POLICY_EXACT_LEN(NPAMP_KEM_CIPHERTEXT_SIZE),
	[NPAMP_A_KEM_PRIVATE_KEY] = NLA_POLICY_EXACT_LEN(NPAMP_KEM_PRIVATE_SIZE),
	[NPAMP_A_KEM_SECRET] = NLA_POLICY_EXACT_LEN(NPAMP_KEM_SECRET_SIZE),
};

const struct nla_policy npamp_rekey_policy[NPAMP_A_REKEY_MAX + 1] = {
	[NPAMP_A_REKEY_SOCKET] = { .type = NLA_U64 },
	[NPAMP_A_REKEY_PEER] = NPAMP_NL_NAME(NPAMP_NAME_SIZE),
};

#define FIELD(member) \
	{ offsetof(struct npamp_rekem, member), sizeof_field(struct npamp_rekem, member) }

static const struct {
	u16 offset;
	u16 size;
} fields[NPAMP_A_KEM_MAX + 1] = {
	[NPAMP_A_KEM_SHARE] = FIELD(frames.request.share),
	[NPAMP_A_KEM_CIPHERTEXT] = FIELD(frames.ack.ciphertext),
	[NPAMP_A_KEM_PRIVATE_KEY] = FIELD(private_key),
	[NPAMP_A_KEM_SECRET] = FIELD(secret),
};

/* The attributes that the daemon is given and gives back; 0 ends each list. */
static const struct {
	u8 inputs[3];
	u8 outputs[3];
} jobs[] = {
	[NPAMP_REKEM_GENERATE] = { {}, { NPAMP_A_KEM_SHARE, NPAMP_A_KEM_PRIVATE_KEY } },
	[NPAMP_REKEM_ENCAPSULATE] = { { NPAMP_A_KEM_SHARE },
				      { NPAMP_A_KEM_CIPHERTEXT, NPAMP_A_KEM_SECRET } },
	[NPAMP_REKEM_DECAPSULATE] = { { NPAMP_A_KEM_CIPHERTEXT, NPAMP_A_KEM_PRIVATE_KEY },
				      { NPAMP_A_KEM_SECRET } },
};

static struct npamp_tcp *first_in_line(struct npamp_net *nn)
{
	lockdep_assert_held(&nn->lock);
	return list_first_entry_or_null(&nn->tcp->kem_jobs, struct npamp_tcp, ratchet.jobs);
}

/* The daemon has read the latest job.  The caller holds @nn's lock, or is freeing @nn. */
void npamp_kem_erase_reply(struct npamp_net *nn)
{
	if (nn->tcp->kem_reply)
		memzero_explicit(nn->tcp->kem_reply->data, nn->tcp->kem_reply->len);
	consume_skb(nn->tcp->kem_reply);
	nn->tcp->kem_reply = NULL;
}

/*
 * The reply may hold a private key, so a clone keeps its data until that can be erased.
 * Netlink would copy a message that has much room to spare.
 */
static int send_job(struct npamp_net *nn, struct genl_info *info, const struct npamp_rekem *rekem)
{
	size_t size = nla_total_size_64bit(sizeof(rekem->job));
	const u8 *inputs = jobs[rekem->state].inputs, *attr;
	struct sk_buff *skb;
	void *header;

	lockdep_assert_held(&nn->lock);
	for (attr = inputs; *attr; attr++)
		size += nla_total_size(fields[*attr].size);
	skb = genlmsg_new(size, GFP_KERNEL);
	if (!skb)
		return -ENOMEM;
	nn->tcp->kem_reply = skb;
	header = genlmsg_put_reply(skb, info, npamp_nl_family, 0, NPAMP_CMD_KEM_GET);
	if (!header || nla_put_u64_64bit(skb, NPAMP_A_KEM_ID, rekem->job, NPAMP_A_KEM_PAD))
		return -EMSGSIZE;
	for (attr = inputs; *attr; attr++)
		if (nla_put(skb, *attr, fields[*attr].size,
			    (const u8 *)rekem + fields[*attr].offset))
			return -EMSGSIZE;
	genlmsg_end(skb, header);
	skb = skb_clone(skb, GFP_KERNEL);
	return skb ? genlmsg_reply(skb, info) : -ENOMEM;
}

int npamp_kem_get_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct npamp_net *nn = npamp_pernet(genl_info_net(info));
	struct npamp_rekem *rekem = NULL;
	struct npamp_tcp *tcp;
	int err = -EAGAIN;

	mutex_lock(&nn->lock);
	npamp_kem_erase_reply(nn);
	while (!rekem && (tcp = first_in_line(nn))) {
		npamp_assoc_lock(tcp->end->assoc);
		rekem = npamp_ratchet_job(tcp);
		if (rekem) {
			rekem->job = ++nn->tcp->last_job;
			err = send_job(nn, info, rekem);
		} else {
			list_del_init(&tcp->ratchet.jobs);
		}
		npamp_assoc_commit(tcp->end->assoc);
	}
	mutex_unlock(&nn->lock);
	return err;
}

/* Returns 0, a reason that ends the association, or an errno. */
static int take_result(struct npamp_tcp *tcp, struct nlattr **attrs)
{
	struct npamp_rekem *rekem = tcp->ratchet.ours;
	u64 job = nla_get_u64(attrs[NPAMP_A_KEM_ID]);

	lockdep_assert_held(&tcp->end->assoc->lock);
	if (!rekem || rekem->job != job)
		rekem = tcp->ratchet.theirs;
	if (!rekem || rekem->job != job || !job)
		return -ENOENT;

	for (const u8 *attr = jobs[rekem->state].outputs; *attr; attr++) {
		if (!attrs[*attr]) {
			rekem->state = NPAMP_REKEM_FAILED;
			rekem->job = 0;
			return npamp_control_unexpected(tcp);
		}
		nla_memcpy((u8 *)rekem + fields[*attr].offset, attrs[*attr], fields[*attr].size);
	}
	return npamp_ratchet_job_done(tcp, rekem);
}

static int complete_job(struct npamp_net *nn, struct nlattr **attrs)
{
	struct npamp_tcp *tcp = first_in_line(nn);
	int ret;

	if (!tcp)
		return -ENOENT;
	npamp_assoc_lock(tcp->end->assoc);
	ret = take_result(tcp, attrs);
	npamp_assoc_commit(tcp->end->assoc);
	if (ret < 0)
		return ret;
	if (ret)
		npamp_tcp_end(tcp, ret);
	list_move_tail(&tcp->ratchet.jobs, &nn->tcp->kem_jobs);
	return 0;
}

int npamp_kem_done_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct npamp_net *nn = npamp_pernet(genl_info_net(info));
	int err = -EINVAL;

	if (!GENL_REQ_ATTR_CHECK(info, NPAMP_A_KEM_ID)) {
		mutex_lock(&nn->lock);
		npamp_kem_erase_reply(nn);
		err = complete_job(nn, info->attrs);
		mutex_unlock(&nn->lock);
	}
	npamp_nl_erase(info->attrs[NPAMP_A_KEM_PRIVATE_KEY]);
	npamp_nl_erase(info->attrs[NPAMP_A_KEM_SECRET]);
	return err;
}

static bool is_named(const struct npamp_tcp *tcp, struct nlattr **attrs)
{
	const struct nlattr *socket = attrs[NPAMP_A_REKEY_SOCKET];
	const struct nlattr *peer = attrs[NPAMP_A_REKEY_PEER];

	return !READ_ONCE(tcp->closing) &&
	       (!peer || !strcmp(nla_data(peer), tcp->transport.peer.name)) &&
	       (!socket || nla_get_u64(socket) == tcp->end->socket_id);
}

static bool put_count(struct sk_buff *skb, const void *count)
{
	return !nla_put_u32(skb, NPAMP_A_REKEY_COUNT, *(const u32 *)count);
}

int npamp_rekey_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct npamp_net *nn = npamp_pernet(genl_info_net(info));
	struct npamp_tcp *tcp;
	u32 count = 0;

	if (!READ_ONCE(nn->tcp->daemon))
		return NPAMP_NL_FAIL(info->extack, NULL, "a new key exchange needs npampd",
				     ENETDOWN);
	mutex_lock(&nn->lock);
	list_for_each_entry(tcp, &nn->tcp->connections, list) {
		if (!is_named(tcp, info->attrs))
			continue;
		npamp_assoc_lock(tcp->end->assoc);
		npamp_ratchet_force(tcp);
		npamp_assoc_commit(tcp->end->assoc);
		count++;
		cond_resched();
	}
	mutex_unlock(&nn->lock);
	return npamp_nl_reply(info, put_count, &count);
}
