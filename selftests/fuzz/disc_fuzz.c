// SPDX-License-Identifier: MIT
/* A Discovery payload, after an octet for its type.  What is read can be written and read again. */
#include "fuzz.h"
#include "proto/npamp_disc.h"

static void check_record(struct npamp_disc_record *record)
{
	struct npamp_disc_record again;
	struct npamp_span written;
	u8 *out;

	check(record->id.len && record->id.len <= NPAMP_DISC_MAX_ID);
	if (record->kind == NPAMP_DISC_TOOL)
		check(record->effect && record->effect <= NPAMP_EFFECT_DESTRUCTIVE);
	else if (record->kind != NPAMP_DISC_PROTOCOL)
		return;
	if (record->name.len > U8_MAX)
		return;

	out = malloc(NPAMP_DISC_MAX_RECORD);
	written = (struct npamp_span){ out, npamp_disc_write_record(out, record) - out };
	check(!npamp_disc_take_record(&written, &again) && !written.len);
	check(npamp_span_equal(again.id, record->id) && npamp_span_equal(again.name, record->name));
	check(again.revision == record->revision && again.protocol == record->protocol &&
	      again.effect == record->effect && again.target_kind == record->target_kind &&
	      again.has_catalog == record->has_catalog);
	free(out);
}

/* Any error can be answered in the room that the module has for it. */
static void check_error(struct npamp_span corr, int code)
{
	struct npamp_disc error = { .type = NPAMP_DISC_ERROR, .code = code, .corr = corr }, again;
	u8 *out = malloc(NPAMP_DISC_MAX_ENVELOPE);
	struct npamp_span written = { out, npamp_disc_write(out, &error) - out };

	check(!npamp_disc_read(NPAMP_DISC_ERROR, written, &again, NULL));
	check(again.code == code && npamp_span_equal(again.corr, corr));
	free(out);
}

void fuzz(const unsigned char *data, size_t size)
{
	u16 type = NPAMP_DISC_QUERY + take_choice(&data, &size) % 8;
	struct npamp_disc_record record = { .kind = NPAMP_DISC_TOOL, .name = NPAMP_SPAN("tool") };
	struct npamp_disc_filter filter;
	struct npamp_disc disc;
	struct npamp_span id;
	int code = npamp_disc_read(type, (struct npamp_span){ data, size }, &disc, &filter);

	if (code && disc.corr.len)
		check_error(disc.corr, code);
	if (code)
		return;
	if ((type == NPAMP_DISC_QUERY || type == NPAMP_DISC_SUBSCRIBE) &&
	    npamp_disc_matches(&filter, &record))
		check(filter.prefix_len <= record.name.len);
	while (disc.records.count-- && !npamp_disc_take_record(&disc.records.items, &record))
		check_record(&record);
	while (disc.withdrawn.count-- && npamp_disc_take_id(&disc.withdrawn.items, &id))
		check(id.len <= NPAMP_DISC_MAX_ID);
}
