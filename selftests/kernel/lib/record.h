/* SPDX-License-Identifier: MIT */
/* Writing, reading and comparing records, from linux/npamp.h alone. */
#ifndef SELFTESTS_RECORD_H
#define SELFTESTS_RECORD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <linux/npamp.h>

#define READ_ONLY	NPAMP_EFFECT_READ_ONLY
#define IDEMPOTENT	NPAMP_EFFECT_IDEMPOTENT_WRITE
#define NON_IDEMPOTENT	NPAMP_EFFECT_NON_IDEMPOTENT_WRITE
#define DESTRUCTIVE	NPAMP_EFFECT_DESTRUCTIVE

#define MS		1000000ULL
#define HOUR		(3600 * 1000 * MS)

/*
 * A record to send, or one to expect.  In an expected one, kind, flags, error
 * and cookie always count, and the other fields when they are set.
 *
 * The payload is @size octets of @data, or the string @data, or @cbor: octets
 * in hex, in which 'abc' is a CBOR text string and <abc> a byte string.
 */
struct msg {
	__u8 kind, content, label, effect, error;
	__u16 flags, protocol, reason;
	__u64 cookie, handle, event_id, timeout_ns;
	const char *id, *method, *scope, *media, *cbor;
	const void *data;
	size_t size;
};

#define MSG(name, ...)	(&(struct msg){ .kind = NPAMP_##name, __VA_ARGS__ })

#define for_each_record(record, buffer, size)				\
	for (record = (void *)(buffer);					\
	     (char *)(record) < (char *)(buffer) + (size);		\
	     record = (void *)((char *)(record) + NPAMP_ALIGN((record)->len)))

/* The record that this thread read last.  It lasts until the next is read. */
extern __thread struct npamp_record *got;

const char *record_id(const struct npamp_record *record);
const char *record_payload(const struct npamp_record *record);
size_t record_payload_size(const struct npamp_record *record);

/* Writes the record and its padding at @out, and returns their size. */
size_t record_build(void *out, const struct msg *msg);
size_t cbor_build(void *out, const char *notation);

bool record_is_well_formed(const struct npamp_record *record);
/* Whether @record is well-formed and is what @want describes. */
bool record_is(const struct npamp_record *record, const struct msg *want);

/* These move one record, and return its padded size or a negated errno. */
long record_send(int fd, const struct msg *msg, int flags);
long record_recv(int fd, int flags);

/* Whether a call's result() and the socket's refusal are those of @reason. */
bool refusal_is(int fd, long outcome, int reason);
/* The refusal that refusal_is() read last. */
extern __thread struct npamp_refusal refusal;

/* The transport error that @reason stands for, or 0 if none is documented. */
int reason_error(int reason);

#endif
