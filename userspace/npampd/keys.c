// SPDX-License-Identifier: MIT
#include "keys.h"

bool keys_expand(const u8 *secret, const char *label, struct npamp_span context,
		 u8 *out, u16 len)
{
	u8 info[NPAMP_LABEL_INFO_MAX];
	size_t info_len = npamp_frame_label_info(info, NPAMP_LABEL_PREFIX, label, context, len);

	return hkdf_expand(secret, info, info_len, out, len);
}

bool keys_traffic(const u8 *parent, enum npamp_direction direction, u64 epoch,
		  u16 channel, struct traffic_key *key)
{
	u8 context[NPAMP_TRAFFIC_CONTEXT], secret[HASH_SIZE];
	struct npamp_span none = {};
	bool ok;

	npamp_frame_traffic_context(context, direction, epoch, channel);
	ok = keys_expand(parent, "traffic", (struct npamp_span){ context, sizeof(context) },
			 secret, sizeof(secret)) &&
	     keys_expand(secret, "key", none, key->key, sizeof(key->key)) &&
	     keys_expand(secret, "iv", none, key->iv, sizeof(key->iv));
	explicit_bzero(secret, sizeof(secret));
	return ok;
}

static bool frame_crypt(typeof(aead_seal) *aead, const struct traffic_key *key,
			const struct npamp_frame *frame, u8 *wire)
{
	u8 nonce[NPAMP_NONCE_SIZE];

	npamp_frame_nonce(nonce, key->iv, frame->seq);
	return frame->len >= NPAMP_FRAME_TAG &&
	       aead(key->key, nonce, wire, NPAMP_FRAME_AAD, wire + NPAMP_FRAME_HEADER,
		    frame->len - NPAMP_FRAME_TAG);
}

bool frame_seal(const struct traffic_key *key, const struct npamp_frame *frame, u8 *wire)
{
	return frame_crypt(aead_seal, key, frame, wire);
}

bool frame_open(const struct traffic_key *key, const struct npamp_frame *frame, u8 *wire)
{
	return frame_crypt(aead_open, key, frame, wire);
}
