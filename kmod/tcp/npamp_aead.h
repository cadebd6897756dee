/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The module's one use of the crypto API.  TLS records and N-PAMP frames are
 * protected alike: HKDF with SHA-256 turns a traffic secret into an AES-GCM key
 * and an IV, and each nonce is that IV with a sequence number.
 */
#ifndef _NPAMP_AEAD_H
#define _NPAMP_AEAD_H

#include "proto/npamp_frame.h"

/*
 * The crypto API works a page at a time, and its drivers on eight blocks at once.  A block that
 * straddles two pages takes a slow path, so long texts are best placed at a multiple of this.
 */
#define NPAMP_AEAD_ALIGN	128

static inline size_t npamp_aead_padding(const u8 *text)
{
	return -(unsigned long)text % NPAMP_AEAD_ALIGN;
}

/* How the two layers differ. */
struct npamp_suite {
	const char *label_prefix;
	u8 key_size;
	u8 aad_size;
};

/* One traffic key, which is all zeros until it is first set.  Its user locks. */
struct npamp_aead {
	struct npamp_aead_state *state;
	u8 iv[NPAMP_NONCE_SIZE];
	u8 aad_size;
};

int npamp_hmac(const u8 *key, struct npamp_span data, u8 *out);
int npamp_expand_label(const struct npamp_suite *suite, const u8 *secret, const char *label,
		       struct npamp_span context, u8 *out, size_t len);

int npamp_aead_set_secret(struct npamp_aead *aead, const struct npamp_suite *suite,
			  const u8 *secret);
void npamp_aead_erase(struct npamp_aead *aead);
int npamp_aead_seal(struct npamp_aead *aead, u64 seq, u8 *text, size_t len);
int npamp_aead_open(struct npamp_aead *aead, u64 seq, u8 *text, size_t len, u8 *out);

#endif /* _NPAMP_AEAD_H */
