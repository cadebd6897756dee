// SPDX-License-Identifier: MIT
/* What an application sends: a class, then records.  What passes fits the wire. */
#include "bridge.h"
#include "proto/npamp_record.h"

static void check_same_message(const struct npamp_msg *a, const struct npamp_msg *b)
{
	check(a->kind == b->kind && a->label == b->label && a->flags == b->flags &&
	      a->content == b->content && a->protocol == b->protocol && a->error == b->error &&
	      a->cookie == b->cookie && a->handle == b->handle && a->event_id == b->event_id &&
	      a->timeout_ns == b->timeout_ns);
	check_same_octets(a, b);
}

/* Each record of a run is valid if the first is, and reads as it would alone. */
static void check_run(const struct npamp_record *first, size_t size)
{
	size_t end = npamp_record_run_len(first, size), at = NPAMP_ALIGN(first->len);
	struct npamp_msg in_run, alone;
	u32 payload_at;

	if (npamp_record_read(first, &in_run))
		return;
	payload_at = in_run.payload - (const u8 *)first;
	while (at < end) {
		const struct npamp_record *rec = (const void *)((const u8 *)first + at);

		check(npamp_record_is_framed(rec, size - at) && !npamp_record_read(rec, &alone));
		npamp_record_read_own(rec, payload_at, &in_run);
		check_same_message(&in_run, &alone);
		at += NPAMP_ALIGN(rec->len);
	}
}

static void send_record(unsigned int choice, const struct npamp_record *rec)
{
	struct npamp_carriage carriage;
	struct npamp_msg msg;
	bool stream;

	if (npamp_record_read(rec, &msg))
		return;
	if (!passes_checks(choice, &msg, &carriage))
		return;

	/* The socket and the exchange fill these in. */
	stream = npamp_carriage_is_stream(carriage);
	msg.protocol = 0x10;
	msg.has_control = stream && msg.kind >= NPAMP_EVENT;
	if (msg.kind == NPAMP_CANCEL)
		msg.content = npamp_carriage_content(carriage);
	if (!msg.id_len && msg.kind != NPAMP_NOTIFY) {
		msg.id = (const u8 *)"id";
		msg.id_len = 2;
	}
	check_crosses_wire(&msg, stream, msg.media_len ? npamp_generations : generation_of(choice));
}

void fuzz(const unsigned char *data, size_t size)
{
	unsigned int choice = take_choice(&data, &size);
	struct npamp_record *rec;

	if (size < sizeof(*rec))
		return;
	rec = memcpy(malloc(size), data, size);
	/* Few mutations would keep the length right. */
	rec->len = rec->len ?: size;
	if (npamp_record_is_framed(rec, size)) {
		check_run(rec, size);
		rec = realloc(rec, rec->len);
		send_record(choice, rec);
	}
	free(rec);
}
