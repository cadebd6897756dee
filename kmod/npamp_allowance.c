// SPDX-License-Identifier: GPL-2.0

#include <linux/sizes.h>

#include "npamp_allowance.h"

#define ALLOWANCE	SZ_32M
#define RETRY_DELAY	(50 * NSEC_PER_MSEC)

/* Allowances go by a keyed hash, so that they need no memory and nobody can aim at another's. */
static atomic_long_t used[1024];

static atomic_long_t *allowance_of(const struct npamp_end *from)
{
	const struct npamp_assoc *assoc = from->assoc;
	struct {
		u64 service;
		u32 uid;
		char peer[NPAMP_NAME_SIZE];
	} key;

	memset(&key, 0, sizeof(key));
	key.uid = __kuid_val(from->sender.caller->uid);
	if (assoc->transport)
		memcpy(key.peer, assoc->transport->peer.name, sizeof(key.peer));
	else if (assoc->offer && !npamp_end_side(from))
		key.service = (unsigned long)assoc->offer;
	else	/* The reader has had a descriptor from the start, which bounds this. */
		return NULL;
	return &used[npamp_table_hash(&key, sizeof(key)) % ARRAY_SIZE(used)];
}

static bool is_unattended(const struct npamp_end *from)
{
	return from->closed ||
	       (npamp_end_is_local(from->peer) && !READ_ONCE(from->peer->sk->sk_socket));
}

/* Bring the allowances in line with what the ends now have queued. */
void npamp_allowance_update(struct npamp_assoc *assoc)
{
	npamp_assoc_assert_locked(assoc);
	assoc->has_large = false;
	for (struct npamp_end *end = assoc->end; end < assoc->end + ARRAY_SIZE(assoc->end); end++) {
		long beyond;

		if (!end->allowance)
			continue;
		beyond = atomic_long_read(&end->pool.charged) - READ_ONCE(end->sk->sk_sndbuf);
		/* A transport has copied what it is sending out of the queue. */
		if (assoc->transport)
			beyond += atomic_long_read(&assoc->scratch.charged);
		assoc->has_large |= beyond > 0;
		if (beyond < 0 || !is_unattended(end))
			beyond = 0;
		atomic_long_add(beyond - end->unattended, end->allowance);
		end->unattended = beyond;
	}
}

/*
 * May @from send a message of @size, which is over its SO_SNDBUF?  If so, that much is added to
 * its charge, which keeps its other threads out; the caller takes it off again once the buffer
 * is charged.  If not, npamp_end_await_room() says when to ask again.
 */
bool npamp_allowance_admit(struct npamp_end *from, size_t size)
{
	npamp_assoc_assert_locked(from->assoc);
	if (!npamp_end_await_room(from, false))
		return false;
	from->allowance = from->allowance ?: allowance_of(from);
	if (from->allowance && !npamp_end_send_refusal(from) &&
	    atomic_long_read(from->allowance) + size > ALLOWANCE) {
		WRITE_ONCE(from->awaits_allowance, true);
		npamp_assoc_wake_at(from->assoc, ktime_get() + RETRY_DELAY);
		return false;
	}
	atomic_long_add(size, &from->pool.charged);
	npamp_allowance_update(from->assoc);
	return true;
}
