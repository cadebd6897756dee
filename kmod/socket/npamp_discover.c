// SPDX-License-Identifier: GPL-2.0
/* NPAMP_CATALOG: a service publishes its targets, and a caller asks which it may use. */

#include "npamp_judge.h"
#include "socket/npamp_carried.h"
#include "socket/npamp_discover.h"
#include "socket/npamp_reason.h"
#include "socket/npamp_sockopt.h"

/* How many targets are judged at a time, so that the service gets the lock in between. */
#define JUDGED_AT_ONCE	64

/* Put *@catalog in the socket's offer, or in *@spare if it has none, and give back the old. */
static int swap_catalog(struct npamp_sock *nsk, const char *protocol,
			struct npamp_catalog **catalog, struct npamp_offer **spare)
{
	const struct npamp_carried *carried = npamp_carried_find(nsk, protocol);

	if (!carried)
		return npamp_refuse(&nsk->sk, NPAMP_R_NO_AGREEMENT);
	if (!nsk->opt.offer)
		swap(nsk->opt.offer, *spare);
	if (*catalog)
		memcpy((*catalog)->protocol, carried->name, sizeof(carried->name));
	*catalog = rcu_replace_pointer(nsk->opt.offer->catalogs[carried - nsk->opt.carried],
				       *catalog, lockdep_is_held(&nsk->lock));
	return 0;
}

int npamp_set_catalog(struct npamp_sock *nsk, sockptr_t value, unsigned int len)
{
	struct npamp_catalog *catalog = NULL;
	struct npamp_catalog_head head;
	struct npamp_offer *spare;
	bool shared = false;
	int err = -ENOMEM;

	if (len < sizeof(head))
		return -EINVAL;
	if (copy_from_sockptr(&head, value, sizeof(head)))
		return -EFAULT;
	if (head.serial || (head.flags & ~NPAMP_CATALOG_PRESENT) ||
	    (!head.flags && (head.count || len != sizeof(head))))
		return -EINVAL;
	if (head.flags)
		catalog = npamp_catalog_read(value, sizeof(head), len - sizeof(head), head.count);
	if (IS_ERR(catalog))
		return PTR_ERR(catalog);

	spare = npamp_offer_alloc(NULL);
	if (spare) {
		npamp_sock_lock_options(nsk);
		err = swap_catalog(nsk, head.protocol, &catalog, &spare);
		shared = !err && nsk->opt.offer->counts;
		npamp_sock_unlock_options(nsk);
	}
	if (shared) {
		struct npamp_net *nn = npamp_net(&nsk->sk);

		mutex_lock(&nn->lock);
		npamp_inet_ops->review_offers(nn);
		mutex_unlock(&nn->lock);
	}
	/* A listener's connections read its catalog under locks that we did not take. */
	if (shared && catalog)
		synchronize_rcu();
	npamp_catalog_put(catalog);
	npamp_offer_put(spare);
	return err;
}

/* The operation by which a caller would first of all use a target of @kind. */
static const struct npamp_operation *main_operation(u8 class, u8 kind)
{
	for (const struct npamp_operation *op = npamp_mapping_of(class)->operations; op->name; op++)
		if (op->kind == kind && op->reach == NPAMP_REACH_ONE &&
		    (kind != NPAMP_TARGET_ACTION || !op->floor))
			return op;
	return NULL;
}

/* Would the rules and the ceiling let @msg through?  A remote ceiling is its own host's affair. */
static int would_pass(struct npamp_end *from, struct npamp_carriage carriage,
		      const struct npamp_operation *op, struct npamp_msg *msg)
{
	struct npamp_work work = { .op = op };
	int reason;

	if (npamp_end_is_local(from->peer) && msg->effect > from->peer->opt->max_effect)
		return 0;
	if (op)
		work.method = (struct npamp_span){ op->name, op->len };
	msg->kind = NPAMP_REQUEST;
	msg->claim = !op || !op->floor;
	reason = npamp_judge(from, carriage, &work, msg, NPAMP_JUDGE_ONLY_ASK);
	return reason == NPAMP_JUDGE_ONLY_ASK ? 1 : min(reason, 0);
}

/* Would a true label get a message to @target through? */
int npamp_may_use(struct npamp_end *from, const struct npamp_carried *carried,
		  const struct npamp_target *target)
{
	struct npamp_msg msg = {
		.protocol = carried->id,
		.effect = target->effect,
		.target = target->name,
		.target_len = target->name_len,
	};

	return would_pass(from, (struct npamp_carriage){ .mapping = carried->class },
			  main_operation(carried->class, target->kind), &msg);
}

/* Would a request with no target get through: one of the mapping's, or one with no method? */
int npamp_may_use_protocol(struct npamp_end *from, const struct npamp_carried *carried)
{
	const struct npamp_mapping *mapping = npamp_mapping_of(carried->class);
	struct npamp_carriage carriage = { .class = mapping->carriage, .mapping = carried->class };

	for (const struct npamp_operation *op = mapping->operations; ; op++) {
		struct npamp_msg msg = {
			.protocol = carried->id,
			.effect = op->floor ?: NPAMP_EFFECT_READ_ONLY,
			/* On HTTP carriage every request has a path. */
			.target = "/",
			.target_len = carriage.class == NPAMP_CARRIAGE_HTTP,
		};
		int usable = would_pass(from, carriage, op->name ? op : NULL, &msg);

		if (usable || !op->name)
			return usable;
	}
}

/* Append to @head the targets that @from may use.  Returns the size of it all, or an errno. */
static int list_usable(struct npamp_end *from, const struct npamp_carried *carried,
		       const struct npamp_catalog *catalog, struct npamp_catalog_head *head)
{
	u32 at = 0, size = sizeof(*head);
	int usable = 0;

	while (at < catalog->size && usable >= 0) {
		npamp_assoc_lock(from->assoc);
		for (int i = 0; i < JUDGED_AT_ONCE && at < catalog->size && usable >= 0; i++) {
			const struct npamp_target *target = npamp_catalog_at(catalog, at);
			u32 len = npamp_target_size(target);

			usable = npamp_may_use(from, carried, target);
			if (usable > 0) {
				memcpy((u8 *)head + size, catalog->targets + at, len);
				size += len;
				head->count++;
			}
			at += len;
		}
		npamp_assoc_commit(from->assoc);
		cond_resched();
	}
	return usable < 0 ? usable : size;
}

/* Under RCU.  @serial is the catalog's own. */
static void fill_head(struct npamp_catalog_head *head, struct npamp_end *from, u64 serial,
		      u8 ceiling)
{
	u64 inputs[] = {
		serial, ceiling, npamp_rules_generation(from->nn),
		npamp_rules_generation(from->assoc->nn)
	};

	head->flags = NPAMP_CATALOG_PRESENT;
	head->serial = npamp_table_hash(inputs, sizeof(inputs));
}

/* As hold_peer_catalog() for a remote end.  The catalog is made only if it is @wanted. */
static struct npamp_catalog *hold_remote_catalog(struct npamp_end *from, u16 protocol,
						 struct npamp_catalog_head *head, bool wanted)
{
	struct npamp_transport *transport = from->assoc->transport;
	u64 serial = transport->ops->catalog_serial(transport, protocol);

	if (!serial)
		return NULL;
	rcu_read_lock();
	fill_head(head, from, serial, 0);
	rcu_read_unlock();
	return wanted ? transport->ops->make_catalog(transport, protocol) : NULL;
}

/* Returns the other end's catalog, held, or NULL; and fills in the head's flags and serial. */
static struct npamp_catalog *hold_peer_catalog(struct npamp_end *from, u16 protocol,
					       struct npamp_catalog_head *head)
{
	const struct npamp_carried *carried = NULL;
	struct npamp_end *to = from->peer;
	struct npamp_catalog *catalog;

	npamp_assoc_assert_locked(from->assoc);
	if (protocol)
		carried = npamp_options_find(to->opt, protocol);
	rcu_read_lock();
	catalog = carried ? npamp_end_catalog(to, carried - to->opt->carried) : NULL;
	if (catalog) {
		refcount_inc(&catalog->refs);
		fill_head(head, from, catalog->serial, to->opt->max_effect);
	}
	rcu_read_unlock();
	return catalog;
}

static int give_usable(struct npamp_end *from, const struct npamp_carried *carried,
		       const struct npamp_catalog *catalog, const struct npamp_catalog_head *head,
		       char __user *value, int __user *len, int room)
{
	struct npamp_catalog_head *answer;
	int ret;

	answer = kvmalloc(sizeof(*head) + catalog->size, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!answer)
		return -ENOMEM;
	*answer = *head;
	ret = list_usable(from, carried, catalog, answer);
	if (ret > room)
		ret = put_user(ret, len) ?: -ERANGE;
	else if (ret > 0)
		ret = npamp_sockopt_give(value, len, room, answer, ret);
	kvfree(answer);
	return ret;
}

int npamp_get_catalog(struct npamp_sock *nsk, char __user *value, int __user *len, int room)
{
	bool may_wait = !(nsk->sk.sk_socket->file->f_flags & O_NONBLOCK);
	struct npamp_end *end = npamp_sock_end(&nsk->sk);
	struct npamp_catalog *catalog = NULL;
	struct npamp_catalog_head head = {};
	struct npamp_carried *found, carried;
	struct npamp_transport *transport;
	int err;

	if (room < (int)sizeof(head))
		return -EINVAL;
	if (!end)
		return -ENOTCONN;
	if (copy_from_user(head.protocol, value, sizeof(head.protocol)))
		return -EFAULT;

	transport = end->assoc->transport;
	err = transport ? transport->ops->ask_catalogs(transport, may_wait) : 0;
	if (err)
		return err;

	npamp_sock_lock_options(nsk);
	found = npamp_carried_find(nsk, head.protocol);
	if (found) {
		carried = *found;
		if (!transport)
			catalog = hold_peer_catalog(end, carried.id, &head);
		else if (carried.id && !carried.excluded)
			catalog = hold_remote_catalog(end, carried.id, &head, room > sizeof(head));
	}
	npamp_sock_unlock_options(nsk);
	if (!found)
		return npamp_refuse(&nsk->sk, NPAMP_R_NO_AGREEMENT);
	if (IS_ERR(catalog))
		return PTR_ERR(catalog);

	if (catalog && room > sizeof(head))
		err = give_usable(end, &carried, catalog, &head, value, len, room);
	else
		err = npamp_sockopt_give(value, len, room, &head, sizeof(head));
	npamp_catalog_put(catalog);
	return err;
}
