// SPDX-License-Identifier: MIT
/* Making an LMOS message that answers another. */
#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>
#include <yajl/yajl_gen.h>

#include "item.h"
#include "lmos.h"

#define UUID_LEN	36
#define MAX_TEXTS	12

/* Keys and their text values in turn, and perhaps a last key with no text. */
struct texts {
	struct npamp_span at[MAX_TEXTS + 1];
	size_t count;
};

static int make_uuid(char *to)
{
	__u8 random[16];

	if (getrandom(random, sizeof(random), 0) < 0)
		return -errno;
	/* RFC 9562, section 5.4 */
	random[6] = (random[6] & 0x0f) | 0x40;
	random[8] = (random[8] & 0x3f) | 0x80;
	for (size_t i = 0; i < sizeof(random); i++) {
		if (i == 4 || i == 6 || i == 8 || i == 10)
			*to++ = '-';
		*to++ = "0123456789abcdef"[random[i] >> 4];
		*to++ = "0123456789abcdef"[random[i] & 0x0f];
	}
	return 0;
}

static void add_member(struct texts *texts, const char *key, struct npamp_span value)
{
	if (!value.len)
		return;
	texts->at[texts->count++] = npamp_str(key);
	texts->at[texts->count++] = value;
}

static int write_cbor(struct npamp_span *reply, const struct texts *texts,
		      struct npamp_span value)
{
	size_t size = ITEM_HEAD_MAX + value.len;
	char *start, *to;

	for (size_t i = 0; i < texts->count; i++)
		size += ITEM_HEAD_MAX + texts->at[i].len;
	start = malloc(size);
	if (!start)
		return -ENOMEM;
	to = item_put_head(start, ITEM_MAP, (texts->count + 1) / 2);
	for (size_t i = 0; i < texts->count; i++)
		to = item_put_string(to, ITEM_TEXT, texts->at[i]);
	*reply = span_of(start, span_put(to, value) - start);
	return 0;
}

/* yajl writes the texts.  The value is joined on, so that it is copied once. */
static int write_json(struct npamp_span *reply, const struct texts *texts,
		      struct npamp_span value)
{
	yajl_gen json = yajl_gen_alloc(NULL);
	const unsigned char *head;
	char *start, *to;
	size_t len;

	if (!json)
		return -ENOMEM;
	yajl_gen_map_open(json);
	for (size_t i = 0; i < texts->count; i++)
		yajl_gen_string(json, (const unsigned char *)texts->at[i].ptr, texts->at[i].len);
	yajl_gen_get_buf(json, &head, &len);

	start = malloc(len + value.len + strlen(":}"));
	if (start) {
		to = mempcpy(start, head, len);
		if (texts->count % 2)
			*to++ = ':';
		to = span_put(to, span_skip_bom(value));
		*to++ = '}';
		*reply = span_of(start, to - start);
	}
	yajl_gen_free(json);
	return start ? 0 : -ENOMEM;
}

int npamp_lmos_reply(struct npamp_span *reply, const struct npamp_lmos *request,
		     const char *type, const char *status, const char *key,
		     struct npamp_span value)
{
	bool capital = request->capital_id;
	struct texts texts = {};
	char uuid[UUID_LEN];
	int err = make_uuid(uuid);

	if (err)
		return err;
	add_member(&texts, "messageType", npamp_str(type));
	add_member(&texts, capital ? "thingID" : "thingId", request->thing);
	add_member(&texts, capital ? "messageID" : "messageId", span_of(uuid, sizeof(uuid)));
	add_member(&texts, capital ? "correlationID" : "correlationId", lmos_id(request));
	add_member(&texts, request->name_key, request->name);
	add_member(&texts, "status", npamp_str(status));
	if (key)
		texts.at[texts.count++] = npamp_str(key);
	else
		value.len = 0;

	if (request->content == NPAMP_CONTENT_CBOR)
		return write_cbor(reply, &texts, value);
	return write_json(reply, &texts, value);
}
