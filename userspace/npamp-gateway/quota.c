// SPDX-License-Identifier: MIT
#include "quota.h"

#define MEMORY	(128 << 20)

struct quota memory_quota = QUOTA(memory_quota, MEMORY);

void quota_wake(struct quota *quota)
{
	if (!TAILQ_EMPTY(&quota->queue))
		task_wake(TAILQ_FIRST(&quota->queue)->waiter);
}

static void leave_queue(struct quota *quota, struct claim *claim)
{
	if (claim->waiter)
		TAILQ_REMOVE(&quota->queue, claim, entry);
	claim->waiter = NULL;
	quota_wake(quota);
}

bool quota_take(struct quota *quota, struct claim *claim, size_t amount, struct task *waiter)
{
	const struct claim *first = TAILQ_FIRST(&quota->queue);

	if (claim->held)
		return true;
	if (amount <= quota->left && (!first || first == claim)) {
		quota->left -= amount;
		claim->held = amount;
		leave_queue(quota, claim);
	} else if (waiter && !claim->waiter) {
		claim->waiter = waiter;
		TAILQ_INSERT_TAIL(&quota->queue, claim, entry);
	}
	return claim->held;
}

void quota_return(struct quota *quota, struct claim *claim, size_t kept)
{
	if (claim->held > kept) {
		quota->left += claim->held - kept;
		claim->held = kept;
	} else if (!claim->waiter) {
		return;
	}
	leave_queue(quota, claim);
}
