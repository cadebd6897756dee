// SPDX-License-Identifier: MIT
/* What an application sends: a class, then a record.  What passes fits the wire. */
#include "bridge.h"
#include "proto/npamp_record.h"

/* The record that a local receiver gets is the same message. */
static void check_delivery(const struct npamp_msg *sent)
{
	u32 len = npamp_record_len(sent);
	struct npamp_record *rec = malloc(len);
	struct npamp_msg got;

	memcpy(npamp_record_write_head((u8 *)rec, sent), sent->method,
	       npamp_record_body_len(sent));
	check(npamp_record_is_framed(rec, len) && !npamp_record_read(rec, &got));
	check(got.kind == sent->kind && got.label == sent->label && got.flags == sent->flags);
	check_same_octets(&got, sent);
	free(rec);
}

static void send_record(unsigned int choice, const struct npamp_record *rec)
{
	struct npamp_carriage carriage;
	struct npamp_msg msg;
	bool stream;

	if (npamp_record_read(rec, &msg))
		return;
	check_delivery(&msg);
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
		rec = realloc(rec, rec->len);
		send_record(choice, rec);
	}
	free(rec);
}
