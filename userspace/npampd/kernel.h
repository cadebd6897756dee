/* SPDX-License-Identifier: MIT */
/* The daemon's side of the netlink commands.  Failures are negative errnos. */
#ifndef NPAMPD_KERNEL_H
#define NPAMPD_KERNEL_H

#include <stdbool.h>
#include <event2/event.h>

#include "common/netlink.h"
#include "session.h"

struct kernel {
	struct netlink nl;	/* nl.error has the latest failure in words */
	struct event *work;	/* a timer, set when there may be a connection or a job */
};

struct offer {
	__u64 id;
	int fd;
	bool server;
	const struct npamp_generation *pinned;	/* for that address, or NULL */
};

#define KEM_HAS(name)	(1U << NPAMP_A_KEM_##name)

/* A job of a ratchet, or its result. */
struct kem_values {
	__u64 id;
	unsigned int present;	/* KEM_HAS() of each of these that counts */
	__u8 share[KEM_SHARE_SIZE];
	__u8 ciphertext[KEM_CIPHERTEXT_SIZE];
	__u8 private_key[KEM_PRIVATE_SIZE];
	__u8 secret[KEM_SECRET_SIZE];
};

int kernel_attach(struct kernel *kernel);
void kernel_expect_work(struct kernel *kernel);
/* The callback for its netlink socket. */
void kernel_read_events(int fd, short what, void *kernel);

int kernel_accept(struct kernel *kernel, struct offer *offer);
int kernel_verify(struct kernel *kernel, __u64 id, const __u8 *key, int generation);
int kernel_fail(struct kernel *kernel, __u64 id, int reason);
int kernel_complete(struct kernel *kernel, __u64 id, const struct session *session,
		    const void *input, size_t input_len);

int kernel_kem_get(struct kernel *kernel, struct kem_values *job);
int kernel_kem_done(struct kernel *kernel, const struct kem_values *result);

#endif
