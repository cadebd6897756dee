// SPDX-License-Identifier: GPL-2.0

#include <crypto/aead.h>
#include <crypto/hash.h>
#include <linux/mm.h>
#include <linux/scatterlist.h>
#include <linux/slab.h>

#include "tcp/npamp_aead.h"

/* Enough for a whole TLS record in memory that is not contiguous. */
#define SG_ON_STACK	6

/* @key and @out have NPAMP_SECRET_SIZE octets, and may be the same. */
noinline int npamp_hmac(const u8 *key, struct npamp_span data, u8 *out)
{
	struct crypto_shash *hmac = crypto_alloc_shash("hmac(sha256)", 0, 0);
	int err;

	if (IS_ERR(hmac))
		return PTR_ERR(hmac);
	err = crypto_shash_setkey(hmac, key, NPAMP_SECRET_SIZE) ?:
	      crypto_shash_tfm_digest(hmac, data.data, data.len, out);
	crypto_free_shash(hmac);
	return err;
}

/* HKDF-Expand-Label for at most one block, which is one HMAC (RFC 5869, section 2.3). */
int npamp_expand_label(const struct npamp_suite *suite, const u8 *secret, const char *label,
		       struct npamp_span context, u8 *out, size_t len)
{
	u8 info[NPAMP_LABEL_INFO_MAX + 1], block[NPAMP_SECRET_SIZE];
	size_t info_len = npamp_frame_label_info(info, suite->label_prefix, label, context, len);
	int err;

	info[info_len] = 1;
	err = npamp_hmac(secret, (struct npamp_span){ info, info_len + 1 }, block);
	if (!err)
		memcpy(out, block, len);
	memzero_explicit(block, sizeof(block));
	return err;
}

/* What stays the same from one text to the next is set up once. */
struct npamp_aead_state {
	struct crypto_wait wait;
	struct scatterlist in, out;	/* for memory that is contiguous */
	u8 nonce[NPAMP_NONCE_SIZE];
	struct aead_request request;	/* it holds the transform, whose own part follows */
};

static int alloc_state(struct npamp_aead *aead)
{
	/* Ruling out asynchronous drivers would rule out AES-NI as well. */
	struct crypto_aead *tfm = crypto_alloc_aead("gcm(aes)", 0, 0);
	struct npamp_aead_state *state;

	if (IS_ERR(tfm))
		return PTR_ERR(tfm);
	state = kzalloc(sizeof(*state) + crypto_aead_reqsize(tfm), GFP_KERNEL_ACCOUNT);
	if (!state) {
		crypto_free_aead(tfm);
		return -ENOMEM;
	}
	crypto_init_wait(&state->wait);
	sg_init_table(&state->in, 1);
	sg_init_table(&state->out, 1);
	aead_request_set_tfm(&state->request, tfm);
	aead_request_set_callback(&state->request,
				  CRYPTO_TFM_REQ_MAY_SLEEP | CRYPTO_TFM_REQ_MAY_BACKLOG,
				  crypto_req_done, &state->wait);
	aead_request_set_ad(&state->request, aead->aad_size);
	aead->state = state;
	return crypto_aead_setauthsize(tfm, NPAMP_FRAME_TAG);
}

static struct crypto_aead *transform_of(const struct npamp_aead *aead)
{
	return crypto_aead_reqtfm(&aead->state->request);
}

void npamp_aead_erase(struct npamp_aead *aead)
{
	if (aead->state)
		crypto_free_aead(transform_of(aead));
	kfree_sensitive(aead->state);
	memzero_explicit(aead, sizeof(*aead));
}

/* Replace the key with that of a traffic secret.  A failure leaves no key. */
noinline int npamp_aead_set_secret(struct npamp_aead *aead, const struct npamp_suite *suite,
				   const u8 *secret)
{
	const struct npamp_span none = {};
	u8 key[NPAMP_SECRET_SIZE];
	int err;

	aead->aad_size = suite->aad_size;
	err = (aead->state ? 0 : alloc_state(aead)) ?:
	      npamp_expand_label(suite, secret, "iv", none, aead->iv, sizeof(aead->iv)) ?:
	      npamp_expand_label(suite, secret, "key", none, key, suite->key_size) ?:
	      crypto_aead_setkey(transform_of(aead), key, suite->key_size);
	memzero_explicit(key, sizeof(key));
	if (err)
		npamp_aead_erase(aead);
	return err;
}

static unsigned int count_segments(const u8 *data, size_t len)
{
	return is_vmalloc_addr(data) ? PFN_UP(offset_in_page(data) + len) : 1;
}

static void map_segments(struct scatterlist *sg, unsigned int count, u8 *data, size_t len)
{
	if (!is_vmalloc_addr(data)) {
		sg_init_one(sg, data, len);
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

static __always_inline int run_request(struct npamp_aead_state *state, bool seal,
				       struct scatterlist *in, struct scatterlist *out, size_t len)
{
	struct aead_request *request = &state->request;

	aead_request_set_crypt(request, in, out, seal ? len : len + NPAMP_FRAME_TAG, state->nonce);
	return crypto_wait_req(seal ? crypto_aead_encrypt(request) : crypto_aead_decrypt(request),
			       &state->wait);
}

/* As crypt(), where either buffer is from vmalloc(). */
static noinline int crypt_pages(struct npamp_aead *aead, bool seal, u8 *in, u8 *out, size_t len)
{
	size_t out_len = aead->aad_size + len, in_len = out_len + NPAMP_FRAME_TAG;
	unsigned int in_count = count_segments(in, in_len);
	unsigned int out_count = in == out ? 0 : count_segments(out, out_len);
	struct scatterlist on_stack[SG_ON_STACK] __uninitialized;
	struct scatterlist *sg = on_stack;
	int err;

	if (in_count + out_count > SG_ON_STACK) {
		sg = kvmalloc_array(in_count + out_count, sizeof(*sg), GFP_KERNEL_ACCOUNT);
		if (!sg)
			return -ENOMEM;
	}
	map_segments(sg, in_count, in, in_len);
	if (out_count)
		map_segments(sg + in_count, out_count, out, out_len);
	err = run_request(aead->state, seal, sg, out_count ? sg + in_count : sg, len);
	if (sg != on_stack)
		kvfree(sg);
	return err;
}

/* @in and @out point at the associated data, which @len octets of text and the tag follow. */
static __always_inline int crypt(struct npamp_aead *aead, bool seal, u64 seq, u8 *in, u8 *out,
				 size_t len)
{
	struct npamp_aead_state *state = aead->state;

	npamp_frame_nonce(state->nonce, aead->iv, seq);
	if (is_vmalloc_addr(in) || (out != in && is_vmalloc_addr(out)))
		return crypt_pages(aead, seal, in, out, len);
	sg_set_buf(&state->in, in, aead->aad_size + len + NPAMP_FRAME_TAG);
	if (out != in)
		sg_set_buf(&state->out, out, aead->aad_size + len);
	return run_request(state, seal, &state->in, out != in ? &state->out : &state->in, len);
}

/* Seal @len octets in place.  The associated data stands before @text, and the tag goes after. */
int npamp_aead_seal(struct npamp_aead *aead, u64 seq, u8 *text, size_t len)
{
	return crypt(aead, true, seq, text - aead->aad_size, text - aead->aad_size, len);
}

/*
 * The reverse, into @out, which is @text or has scratch space for the associated
 * data before it.  Returns -EBADMSG if the tag is wrong.
 */
int npamp_aead_open(struct npamp_aead *aead, u64 seq, u8 *text, size_t len, u8 *out)
{
	return crypt(aead, false, seq, text - aead->aad_size, out - aead->aad_size, len);
}
