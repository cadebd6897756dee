// SPDX-License-Identifier: GPL-2.0
/* Section numbers are those of the handshake binding. */

#include <crypto/aes.h>
#include <linux/sched.h>
#include <linux/timekeeping.h>

#include "proto/npamp_limits.h"
#include "tcp/npamp_cipher.h"

/* A key is updated before 2^36 octets, with room for the batch that passes this. */
#define REKEY_OCTETS	((1ULL << 36) - 2 * NPAMP_MAX_FRAME)
#define REKEY_SECONDS	(23 * 3600)

/* The crypto API wants the associated data just before the text, but the header has a gap. */
#define AAD_SHIFT	(NPAMP_FRAME_HEADER - NPAMP_FRAME_AAD)

static const struct npamp_suite frame_suite = {
	NPAMP_LABEL_PREFIX, AES_KEYSIZE_256, NPAMP_FRAME_AAD
};

/* Section 5: give @key the traffic key of its epoch. */
static noinline int derive_key(struct npamp_cipher *cipher, u16 channel, struct npamp_key *key)
{
	u8 context[NPAMP_TRAFFIC_CONTEXT], secret[NPAMP_SECRET_SIZE];
	int err;

	npamp_frame_traffic_context(context, cipher->direction, key->epoch, channel);
	err = npamp_expand_label(&frame_suite, cipher->root, "traffic",
				 (struct npamp_span){ context, sizeof(context) },
				 secret, sizeof(secret)) ?:
	      npamp_aead_set_secret(&key->aead, &frame_suite, secret);
	memzero_explicit(secret, sizeof(secret));

	key->seq = 0;
	key->octets = 0;
	key->since = ktime_get_seconds();
	return err;
}

static int prepare_key(struct npamp_cipher *cipher, u16 channel, struct npamp_key *key)
{
	return key->aead.state ? 0 : derive_key(cipher, channel, key);
}

void npamp_cipher_init(struct npamp_cipher *cipher, enum npamp_direction direction, const u8 *root)
{
	cipher->direction = direction;
	memcpy(cipher->root, root, sizeof(cipher->root));
}

static void erase_keys(struct npamp_cipher *cipher)
{
	for (struct npamp_key *key = cipher->keys; key < cipher->keys + NPAMP_CHANNELS; key++)
		npamp_aead_erase(&key->aead);
	memset(cipher->keys, 0, sizeof(cipher->keys));
}

/* After any error but -EBADMSG, no other function may be called.  This one may be repeated. */
void npamp_cipher_erase(struct npamp_cipher *cipher)
{
	erase_keys(cipher);
	memzero_explicit(cipher->root, sizeof(cipher->root));
}

/* Section 9.  Each channel then starts again at epoch 0. */
static int advance_root(struct npamp_cipher *cipher, const char *label, struct npamp_span context)
{
	erase_keys(cipher);
	cipher->steps++;
	return npamp_expand_label(&frame_suite, cipher->root, label, context, cipher->root,
				  NPAMP_SECRET_SIZE);
}

int npamp_cipher_step(struct npamp_cipher *cipher)
{
	u8 next[sizeof(u64)];

	put_unaligned_be64(cipher->steps + 1, next);
	return advance_root(cipher, "master ratchet", (struct npamp_span){ next, sizeof(next) });
}

int npamp_cipher_rekem(struct npamp_cipher *cipher, struct npamp_span secret,
		       struct npamp_span transcript_hash)
{
	/* The HMAC is HKDF-Extract, with the old root as the salt. */
	return npamp_hmac(cipher->root, secret, cipher->root) ?:
	       advance_root(cipher, "master ratchet rekem", transcript_hash);
}

/*
 * Seal in place.  @header has room for a header, then the plaintext, then room
 * for the tag.  @frame has the type, channel and length.
 */
int npamp_cipher_seal(struct npamp_cipher *cipher, u8 *header, struct npamp_frame *frame)
{
	struct npamp_key *key = npamp_cipher_key(cipher, frame->channel);
	int err = prepare_key(cipher, frame->channel, key);
	u8 written[NPAMP_FRAME_HEADER];

	if (err)
		return err;
	frame->flags = NPAMP_FRAME_ENC;
	frame->seq = key->seq++;
	key->octets += frame->len;
	npamp_frame_write(written, frame);
	memcpy(header + AAD_SHIFT, written, NPAMP_FRAME_AAD);
	err = npamp_aead_seal(&key->aead, frame->seq, header + NPAMP_FRAME_HEADER,
			      frame->len - NPAMP_FRAME_TAG);
	memcpy(header, written, sizeof(written));
	return err;
}

static int open_under(struct npamp_cipher *cipher, struct npamp_key *key, u8 *header,
		      const struct npamp_frame *frame, u8 *out)
{
	return prepare_key(cipher, frame->channel, key) ?:
	       npamp_aead_open(&key->aead, frame->seq, header + NPAMP_FRAME_HEADER,
			       frame->len - NPAMP_FRAME_TAG, out);
}

/* Returns -EBADMSG for a frame that is forged or out of sequence.  It overwrites @header. */
int npamp_cipher_open(struct npamp_cipher *cipher, u8 *header, const struct npamp_frame *frame,
		      u8 *out)
{
	struct npamp_key *key = npamp_cipher_key(cipher, frame->channel);
	u8 aad[NPAMP_FRAME_AAD];
	int err;

	memcpy(aad, header, sizeof(aad));
	memcpy(header + AAD_SHIFT, aad, sizeof(aad));
	err = frame->seq == key->seq ? open_under(cipher, key, header, frame, out) : -EBADMSG;
	if (!err)
		key->seq++;
	return err;
}

/*
 * After npamp_cipher_open() has refused a frame: is it the peer's all the same,
 * from beyond frames that never came?  Those may have included a KEY_UPDATE or a
 * step of the root.  A replay is under none of the keys and numbers tried here.
 */
noinline bool npamp_cipher_follows_gap(struct npamp_cipher *cipher, u8 *header,
				       const struct npamp_frame *frame, u8 *scratch)
{
	struct npamp_key *key = npamp_cipher_key(cipher, frame->channel), *trial;
	struct npamp_cipher next = { .steps = cipher->steps };
	bool opens;

	if (frame->seq > key->seq && !open_under(cipher, key, header, frame, scratch))
		return true;

	npamp_cipher_init(&next, cipher->direction, cipher->root);
	trial = npamp_cipher_key(&next, frame->channel);
	trial->epoch = key->epoch + 1;
	opens = !open_under(&next, trial, header, frame, scratch) ||
		(!npamp_cipher_step(&next) && !open_under(&next, trial, header, frame, scratch));
	npamp_cipher_erase(&next);
	/* One read can hold thousands of forgeries. */
	cond_resched();
	return opens;
}

/* Go to the next epoch, after a KEY_UPDATE has been sealed or opened. */
int npamp_cipher_update(struct npamp_cipher *cipher, u16 channel)
{
	struct npamp_key *key = npamp_cipher_key(cipher, channel);

	key->epoch++;
	return derive_key(cipher, channel, key);
}

/* How many more frames a sending key may seal before its KEY_UPDATE. */
u64 npamp_cipher_frames_left(struct npamp_cipher *cipher, u16 channel)
{
	const struct npamp_key *key = npamp_cipher_key(cipher, channel);
	u64 limit = READ_ONCE(npamp_limits.rekey_frames);

	if (key->seq >= limit || key->octets >= REKEY_OCTETS ||
	    (key->aead.state && ktime_get_seconds() - key->since >= REKEY_SECONDS))
		return 0;
	return limit - key->seq;
}
