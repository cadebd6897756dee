/* SPDX-License-Identifier: MIT */
/* For the targets that run the module's checks and its Bridge codec. */
#ifndef SELFTESTS_FUZZ_BRIDGE_H
#define SELFTESTS_FUZZ_BRIDGE_H

#include "fuzz.h"
#include "proto/npamp_limits.h"
#include "npamp_safety.h"
#include "proto/npamp_wire.h"

static inline void check_same_octets(const struct npamp_msg *a, const struct npamp_msg *b)
{
	check(npamp_span_equal(npamp_msg_id(a), npamp_msg_id(b)));
	check(npamp_span_equal(npamp_msg_method(a), npamp_msg_method(b)));
	check(npamp_span_equal((struct npamp_span){ a->scope, a->scope_len },
			       (struct npamp_span){ b->scope, b->scope_len }));
	check(npamp_span_equal((struct npamp_span){ a->media, a->media_len },
			       (struct npamp_span){ b->media, b->media_len }));
	check(a->payload_len == b->payload_len && !memcmp(a->payload, b->payload, a->payload_len));
}

/* The low bits of @choice pick a class, and the top two the sender and generation. */
static inline enum npamp_class class_of(unsigned int choice)
{
	return 1 + (choice & 7) % (__NPAMP_CLASS_COUNT - 1);
}

/* How a later message is carried: in a session, for a mapping that has them. */
static inline struct npamp_carriage carriage_of(unsigned int choice)
{
	const struct npamp_mapping *mapping = npamp_mapping_of(class_of(choice));

	return (struct npamp_carriage){
		.mapping = class_of(choice),
		.class = mapping->session_method ? NPAMP_CARRIAGE_STREAM : mapping->carriage,
		.session = !!mapping->session_method,
	};
}

static inline const struct npamp_generation *generation_of(unsigned int choice)
{
	return npamp_generation(choice & 0x40 ? NPAMP_OLDEST_GENERATION : NPAMP_NEWEST_GENERATION);
}

/* Whether the class and safety checks pass @msg.  They complete it. */
static inline bool passes_checks(unsigned int choice, struct npamp_msg *msg,
				 struct npamp_carriage *carriage)
{
	struct npamp_work work;

	*carriage = carriage_of(choice);
	if (msg->kind == NPAMP_CANCEL)
		return npamp_carriage_is_stream(*carriage);
	if (msg->kind == NPAMP_RESUME && !npamp_carriage_is_stream(*carriage))
		return false;
	if (msg->kind != NPAMP_REQUEST && msg->kind != NPAMP_NOTIFY)
		return !npamp_carriage_follow(*carriage, choice & 0x80, msg);

	if (npamp_carriage_open(class_of(choice), msg, carriage, &work) ||
	    npamp_safety_assess(*carriage, &work, msg))
		return false;
	/* The fail-safe: a label can only raise the effect, and a claim needs one. */
	check(msg->effect >= NPAMP_EFFECT_READ_ONLY && msg->effect <= NPAMP_EFFECT_DESTRUCTIVE);
	check(msg->effect >= msg->label || msg->effect == NPAMP_EFFECT_DESTRUCTIVE);
	check(msg->label || !msg->claim || msg->effect == NPAMP_EFFECT_DESTRUCTIVE);
	return true;
}

/* Written as a frame's payload and read again, @sent is the same message. */
static inline void check_crosses_wire(const struct npamp_msg *sent, bool stream,
				      const struct npamp_generation *generation)
{
	u32 head_len = npamp_wire_head_len(sent, generation), len = head_len + sent->payload_len;
	u8 *wire = malloc(len);
	struct npamp_msg got;

	check(head_len <= NPAMP_WIRE_HEAD_MAX);
	check(npamp_wire_write_head(wire, sent, generation) == wire + head_len);
	memcpy(wire + head_len, sent->payload, sent->payload_len);
	check(npamp_wire_read_envelope(npamp_wire_frame_type(sent),
				       (struct npamp_span){ wire, len }, &got, generation));
	check(npamp_wire_read_rest(&got, stream));

	check(got.kind == sent->kind && got.protocol == sent->protocol);
	check(got.content == sent->content && got.error == sent->error);
	check(got.event_id == sent->event_id && got.flags == (sent->flags & ~NPAMP_F_MORE));
	check(got.envelope_flags == sent->envelope_flags);
	check(!sent->label || got.label == sent->label);
	check_same_octets(&got, sent);
	free(wire);
}

#endif
