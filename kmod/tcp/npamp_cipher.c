// SPDX-License-Identifier: GPL-2.0

#include <crypto/aead.h>
#include <crypto/hash.h>
#include <linux/mm.h>
#include <linux/scatterlist.h>
#include <linux/slab.h>

#include "proto/npamp_limits.h"
#include "tcp/npamp_cipher.h"

/* A key is updated before 2^36 octets, with room for the batch that passes this. */
#define REKEY_OCTETS	((1ULL << 36) - 2 * NPAMP_MAX_FRAME)
#define REKEY_SECONDS	(23 * 3600)

/* The API wants the associated data just before the text; the header has a gap. */
#define AAD_SHIFT	(NPAMP_FRAME_HEADER - NPAMP_FRAME_AAD)
#define SG_ON_STACK	4

/* HKDF-Expand-Label for at most one block, which is one HMAC (RFC 5869, section 2.3). */
static int expand(struct crypto_shash *hmac, const char *label, struct npamp_span context,
		  u8 *out, size_t len)
{
	u8 info[NPAMP_LABEL_INFO_MAX + 1], block[NPAMP_SECRET_SIZE];
	size_t info_len = npamp_frame_label_info(info, label, context, len);
	int err;

	info[info_len] = 1;
	err = crypto_shash_tfm_digest(hmac, info, info_len + 1, block);
	memcpy(out, block, len);
	memzero_explicit(block, sizeof(block));
	return err;
}

static struct crypto_shash *hmac_alloc(void)
{
	return crypto_alloc_shash("hmac(sha256)", 0, 0);
}

/* The handshake binding, section 5 */
static int derive(struct npamp_cipher *cipher, u16 channel, struct npamp_key *key)
{
	u8 context[NPAMP_TRAFFIC_CONTEXT], secret[NPAMP_SECRET_SIZE];
	struct crypto_shash *hmac = hmac_alloc();
	const struct npamp_span none = {};
	int err;

	if (IS_ERR(hmac))
		return PTR_ERR(hmac);
	npamp_frame_traffic_context(context, cipher->direction, key->epoch, channel);
	err = crypto_shash_setkey(hmac, cipher->root, sizeof(cipher->root)) ?:
	      expand(hmac, "traffic", (struct npamp_span){ context, sizeof(context) },
		     secret, sizeof(secret)) ?:
	      crypto_shash_setkey(hmac, secret, sizeof(secret)) ?:
	      expand(hmac, "iv", none, key->iv, sizeof(key->iv)) ?:
	      expand(hmac, "key", none, secret, sizeof(secret)) ?:
	      crypto_aead_setkey(key->aead, secret, sizeof(secret));
	memzero_explicit(secret, sizeof(secret));
	crypto_free_shash(hmac);

	key->seq = 0;
	key->octets = 0;
	key->since = ktime_get_seconds();
	return err;
}

static int prepare(struct npamp_cipher *cipher, u16 channel, struct npamp_key *key)
{
	/* Ruling out asynchronous drivers would rule out AES-NI as well. */
	struct crypto_aead *aead = crypto_alloc_aead("gcm(aes)", 0, 0);

	if (IS_ERR(aead))
		return PTR_ERR(aead);
	key->aead = aead;
	key->request = aead_request_alloc(aead, GFP_KERNEL_ACCOUNT);
	if (!key->request)
		return -ENOMEM;
	return crypto_aead_setauthsize(aead, NPAMP_FRAME_TAG) ?: derive(cipher, channel, key);
}

void npamp_cipher_init(struct npamp_cipher *cipher, enum npamp_direction direction, const u8 *root)
{
	cipher->direction = direction;
	memcpy(cipher->root, root, sizeof(cipher->root));
}

static void erase_keys(struct npamp_cipher *cipher)
{
	for (struct npamp_key *key = cipher->keys; key < cipher->keys + NPAMP_CHANNELS; key++) {
		kfree_sensitive(key->request);
		if (key->aead)
			crypto_free_aead(key->aead);
	}
	memzero_explicit(cipher->keys, sizeof(cipher->keys));
}

/* It may be called again.  After any error but -EBADMSG, this is all that may be. */
void npamp_cipher_erase(struct npamp_cipher *cipher)
{
	erase_keys(cipher);
	memzero_explicit(cipher->root, sizeof(cipher->root));
}

/* Section 9.  Each channel then starts again at epoch 0. */
static int advance_root(struct npamp_cipher *cipher, struct npamp_span secret, const char *label,
			struct npamp_span context)
{
	struct crypto_shash *hmac = hmac_alloc();
	u8 *root = cipher->root;
	int err;

	if (IS_ERR(hmac))
		return PTR_ERR(hmac);
	err = crypto_shash_setkey(hmac, root, NPAMP_SECRET_SIZE);
	/* HKDF-Extract, with the old root as the salt */
	if (!err && secret.len)
		err = crypto_shash_tfm_digest(hmac, secret.data, secret.len, root) ?:
		      crypto_shash_setkey(hmac, root, NPAMP_SECRET_SIZE);
	err = err ?: expand(hmac, label, context, root, NPAMP_SECRET_SIZE);
	crypto_free_shash(hmac);
	erase_keys(cipher);
	cipher->steps++;
	return err;
}

int npamp_cipher_step(struct npamp_cipher *cipher)
{
	u8 next[sizeof(u64)];

	put_unaligned_be64(cipher->steps + 1, next);
	return advance_root(cipher, (struct npamp_span){}, "master ratchet",
			    (struct npamp_span){ next, sizeof(next) });
}

int npamp_cipher_rekem(struct npamp_cipher *cipher, struct npamp_span secret,
		       struct npamp_span transcript_hash)
{
	return advance_root(cipher, secret, "master ratchet rekem", transcript_hash);
}

static unsigned int segments(const u8 *data, size_t len)
{
	return is_vmalloc_addr(data) ? PFN_UP(offset_in_page(data) + len) : 1;
}

static inline void map(struct scatterlist *sg, unsigned int count, u8 *data, size_t len)
{
	if (!is_vmalloc_addr(data)) {
		*sg = (struct scatterlist){};
		sg_mark_end(sg);
		sg_set_buf(sg, data, len);
		return;
	}
	sg_init_table(sg, count);
	for (; len; sg++) {
		size_t part = min_t(size_t, len, PAGE_SIZE - offset_in_page(data));

		sg_set_page(sg, vmalloc_to_page(data), part, offset_in_page(data));
		data += part;
		len -= part;
	}
}

/*
 * @in and @out point at associated data, followed by @len octets with the tag.
 * They are the same to seal, and differ to open.
 */
static int crypt(struct npamp_key *key, u8 *in, u8 *out, size_t len)
{
	size_t in_len = NPAMP_FRAME_AAD + len, out_len = in_len - NPAMP_FRAME_TAG;
	unsigned int in_count = segments(in, in_len);
	unsigned int out_count = in == out ? 0 : segments(out, out_len);
	struct scatterlist on_stack[SG_ON_STACK] __uninitialized;
	struct scatterlist *sg = on_stack;
	u8 nonce[NPAMP_NONCE_SIZE];
	DECLARE_CRYPTO_WAIT(wait);
	int err;

	if (in_count + out_count > SG_ON_STACK) {
		sg = kvmalloc_array(in_count + out_count, sizeof(*sg), GFP_KERNEL_ACCOUNT);
		if (!sg)
			return -ENOMEM;
	}
	map(sg, in_count, in, in_len);
	npamp_frame_nonce(nonce, key->iv, key->seq);

	aead_request_set_callback(key->request,
				  CRYPTO_TFM_REQ_MAY_SLEEP | CRYPTO_TFM_REQ_MAY_BACKLOG,
				  crypto_req_done, &wait);
	aead_request_set_ad(key->request, NPAMP_FRAME_AAD);
	if (in == out) {
		aead_request_set_crypt(key->request, sg, sg, len - NPAMP_FRAME_TAG, nonce);
		err = crypto_aead_encrypt(key->request);
	} else {
		map(sg + in_count, out_count, out, out_len);
		aead_request_set_crypt(key->request, sg, sg + in_count, len, nonce);
		err = crypto_aead_decrypt(key->request);
	}
	err = crypto_wait_req(err, &wait);
	/* A forgery uses up no number.  After a failure to seal, nothing more is sealed. */
	if (!err) {
		key->seq++;
		key->octets += len;
	}

	if (sg != on_stack)
		kvfree(sg);
	return err;
}

/*
 * Seal in place.  @header has room for a header, then the plaintext, then room
 * for the tag.  @frame has the type, channel and length.
 */
int npamp_cipher_seal(struct npamp_cipher *cipher, u8 *header, struct npamp_frame *frame)
{
	struct npamp_key *key = npamp_cipher_key(cipher, frame->channel);
	u8 written[NPAMP_FRAME_HEADER];
	int err = key->aead ? 0 : prepare(cipher, frame->channel, key);

	if (err)
		return err;
	frame->flags = NPAMP_FRAME_ENC;
	frame->seq = key->seq;
	npamp_frame_write(written, frame);
	memcpy(header + AAD_SHIFT, written, NPAMP_FRAME_AAD);
	err = crypt(key, header + AAD_SHIFT, header + AAD_SHIFT, frame->len);
	memcpy(header, written, sizeof(written));
	return err;
}

/* Returns -EBADMSG for a frame that is forged or out of sequence.  Spoils @header. */
int npamp_cipher_open(struct npamp_cipher *cipher, u8 *header, const struct npamp_frame *frame,
		      u8 *out)
{
	struct npamp_key *key = npamp_cipher_key(cipher, frame->channel);
	int err = key->aead ? 0 : prepare(cipher, frame->channel, key);

	if (err)
		return err;
	if (frame->seq != key->seq)
		return -EBADMSG;
	memmove(header + AAD_SHIFT, header, NPAMP_FRAME_AAD);
	return crypt(key, header + AAD_SHIFT, out - NPAMP_FRAME_AAD, frame->len);
}

/* Go to the next epoch, after a KEY_UPDATE has been sealed or opened. */
int npamp_cipher_update(struct npamp_cipher *cipher, u16 channel)
{
	struct npamp_key *key = npamp_cipher_key(cipher, channel);

	key->epoch++;
	return derive(cipher, channel, key);
}

/* How many more frames a sending key may seal before its KEY_UPDATE. */
u64 npamp_cipher_frames_left(struct npamp_cipher *cipher, u16 channel)
{
	const struct npamp_key *key = npamp_cipher_key(cipher, channel);
	u64 limit = READ_ONCE(npamp_limits.rekey_frames);

	if (key->seq >= limit || key->octets >= REKEY_OCTETS ||
	    (key->aead && ktime_get_seconds() - key->since >= REKEY_SECONDS))
		return 0;
	return limit - key->seq;
}
