// SPDX-License-Identifier: GPL-2.0

#include "npamp_ending.h"
#include "npamp_shortcut.h"
#include "socket/npamp_carried.h"
#include "socket/npamp_reason.h"

/* An empty @name means the first. */
struct npamp_carried *npamp_carried_find(struct npamp_sock *nsk, const char *name)
{
	lockdep_assert_held(&nsk->lock);
	for (unsigned int i = 0; i < nsk->opt.carried_count; i++)
		if (!*name || !strncmp(nsk->opt.carried[i].name, name, NPAMP_NAME_SIZE))
			return &nsk->opt.carried[i];
	return NULL;
}

/* The id that the registry assigns to the agreement in the generation of @assoc, or 0. */
static u16 assigned_id(const struct npamp_carried *carried, const struct npamp_assoc *assoc)
{
	const struct npamp_mapping *mapping = npamp_mapping_of(carried->class);

	return mapping->wire_id <= assoc->generation->last_assigned_id &&
	       !strcmp(carried->name, mapping->name) ? mapping->wire_id : 0;
}

static bool excludes(const struct npamp_agreement *agreement, u16 id,
		     const struct npamp_assoc *assoc)
{
	/* An id is never cut, nor sent where it is reserved. */
	if (id >> (assoc->generation->id_size * BITS_PER_BYTE) ||
	    (id > assoc->generation->last_assigned_id && id < NPAMP_FIRST_FREE_ID))
		return true;
	for (unsigned int i = 0; i < agreement->peer_count; i++)
		if (!strcmp(agreement->peers[i], assoc->transport->peer.name))
			return false;
	/* REG, section 7.2: a private-use id does not leave its domain. */
	return agreement->peer_count ||
	       (id >= NPAMP_FIRST_PRIVATE_ID && id <= NPAMP_LAST_PRIVATE_ID);
}

/*
 * What @carried would be now for a socket with @end, which may be NULL.  A class of 0 takes
 * the agreement's.  Any other must match it, since a program for one would misread another.
 */
static struct npamp_carried look_up(struct npamp_net *nn, struct npamp_carried carried,
				    const struct npamp_end *end)
{
	const struct npamp_agreement *agreement = npamp_agreement_find(&nn->agreements,
								       carried.name);

	lockdep_assert_held(&nn->lock);
	if (agreement && !carried.class)
		carried.class = agreement->class;
	carried.id = agreement && agreement->class == carried.class ? agreement->id : 0;
	carried.excluded = carried.id && end && end->assoc->transport &&
			   excludes(agreement, assigned_id(&carried, end->assoc) ?: carried.id,
				    end->assoc);
	return carried;
}

/* An entry in own_ids outlasts its agreement, for the errors that end the exchanges. */
static void store(struct npamp_carried *carried, struct npamp_carried now, struct npamp_end *end)
{
	struct npamp_transport *transport = end ? end->assoc->transport : NULL;

	*carried = now;
	if (end)
		npamp_shortcut_forget(end->assoc);
	if (!transport || !now.id)
		return;
	for (unsigned int class = 0; class < __NPAMP_CLASS_COUNT; class++)
		if (transport->own_ids[class] == now.id)
			transport->own_ids[class] = 0;
	if (!assigned_id(&now, end->assoc))
		return;
	transport->own_ids[now.class] = now.id;
	transport->renumbers |= now.id != assigned_id(&now, end->assoc);
}

/* The namespace whose agreements hold for @nsk: the service's, once it is connected. */
static struct npamp_net *governing_net(struct npamp_sock *nsk, const struct npamp_end *end)
{
	return end ? end->assoc->nn : npamp_net(&nsk->sk);
}

/* A socket in a sandbox needs no agreement there, until connect() shows where it leads. */
static struct npamp_carried look_up_to_add(struct npamp_net *nn, struct npamp_carried named,
					   const struct npamp_end *end)
{
	struct npamp_carried now = look_up(nn, named, end);

	if (now.id || end || !nn->host)
		return now;
	mutex_lock_nested(&nn->host->lock, SINGLE_DEPTH_NESTING);
	now = look_up(nn->host, named, NULL);
	mutex_unlock(&nn->host->lock);
	return now;
}

/* Returns 0, a reason, or -EAGAIN if @now is out of date. */
static int add_locked(struct npamp_sock *nsk, struct npamp_carried now, struct npamp_end *end,
		      unsigned int changes)
{
	struct npamp_carried *carried = npamp_carried_find(nsk, now.name);
	const struct npamp_mapping *mapping = npamp_mapping_of(now.class);

	if (nsk->end != end || READ_ONCE(governing_net(nsk, end)->agreement_changes) != changes)
		return -EAGAIN;
	if (!now.id)
		return NPAMP_R_NO_AGREEMENT;
	if ((mapping->flags & NPAMP_MAPPING_CHECKED) &&
	    !(now.flags & (mapping->type_promise | NPAMP_PROTOCOL_CHECKS(now.class))))
		return NPAMP_R_TYPE_UNCHECKED;
	if (!carried && nsk->opt.carried_count == NPAMP_MAX_PROTOCOLS)
		return NPAMP_R_TOO_MANY;
	store(carried ?: &nsk->opt.carried[nsk->opt.carried_count++], now, end);
	return 0;
}

/* Anyone can keep their own association busy, so the namespace is not held while we wait. */
int npamp_carried_add(struct npamp_sock *nsk, const struct npamp_protocol *wanted)
{
	struct npamp_carried named = { .flags = wanted->flags }, now;
	int reason;

	strscpy(named.name, wanted->name, sizeof(named.name));
	do {
		struct npamp_end *end = npamp_sock_end(&nsk->sk);
		struct npamp_net *nn = governing_net(nsk, end);
		unsigned int changes;

		mutex_lock(&nn->lock);
		changes = nn->agreement_changes;
		now = look_up_to_add(nn, named, end);
		mutex_unlock(&nn->lock);

		npamp_sock_lock_options(nsk);
		reason = add_locked(nsk, now, end, changes);
		npamp_sock_unlock_options(nsk);
	} while (reason == -EAGAIN);
	return reason ? npamp_refuse(&nsk->sk, reason) : 0;
}

/* Bring the copies up to date for @end, which the socket is about to get. */
void npamp_carried_resolve(struct npamp_sock *nsk, struct npamp_end *end)
{
	lockdep_assert_held(&nsk->lock);
	for (unsigned int i = 0; i < nsk->opt.carried_count; i++)
		store(&nsk->opt.carried[i], look_up(end->assoc->nn, nsk->opt.carried[i], end), end);
}

static bool is_outdated(struct npamp_net *nn, struct npamp_sock *nsk, unsigned int slot)
{
	const struct npamp_carried *carried = &nsk->opt.carried[slot];
	struct npamp_carried now = look_up(nn, *carried, nsk->end);

	return now.id != carried->id || now.excluded != carried->excluded;
}

/* An association is waited for only if something has changed for it. */
static void refresh(struct npamp_net *nn, struct npamp_sock *nsk, unsigned int slot, bool gain)
{
	struct npamp_carried *carried = &nsk->opt.carried[slot];
	bool outdated;

	mutex_lock(&nsk->lock);
	outdated = slot < nsk->opt.carried_count && is_outdated(nn, nsk, slot);
	mutex_unlock(&nsk->lock);
	if (!outdated)
		return;

	npamp_sock_lock_options(nsk);
	if (nsk->end && carried->id)
		npamp_ending_agreement(nsk->end, carried->id);
	if (nsk->end)
		npamp_shortcut_forget(nsk->end->assoc);
	carried->id = 0;
	carried->excluded = false;
	if (gain)
		store(carried, look_up(nn, *carried, nsk->end), nsk->end);
	npamp_sock_unlock_options(nsk);
}

/* The agreements have changed.  Unless the sockets may @gain, they only lose what differs. */
void npamp_carried_refresh_all(struct npamp_net *nn, bool gain)
{
	struct npamp_sock *nsk;

	WRITE_ONCE(nn->agreement_changes, nn->agreement_changes + 1);
	npamp_for_each_socket(nsk, nn) {
		struct npamp_end *end = nsk->end;

		if (governing_net(nsk, end) != nn)
			continue;
		for (unsigned int slot = 0; slot < NPAMP_MAX_PROTOCOLS; slot++) {
			refresh(nn, nsk, slot, gain);
			/* A client in a sandbox is in no list of this namespace. */
			if (end && npamp_end_other_net(end))
				refresh(nn, npamp_sk(end->peer->sk), slot, gain);
		}
		cond_resched();
	}
}
