/* SPDX-License-Identifier: MIT */
/* The Standard profile's primitives.  False is failure. */
#ifndef NPAMPD_CRYPTO_H
#define NPAMPD_CRYPTO_H

#include <stdbool.h>
#include <stddef.h>
#include <linux/types.h>
#include <openssl/types.h>

#define HASH_SIZE		32	/* SHA-256, and so every secret */
#define SIGNATURE_SIZE		64	/* Ed25519 */
#define KEM_SHARE_SIZE		1216	/* X25519MLKEM768, ML-KEM first */
#define KEM_CIPHERTEXT_SIZE	1120
#define KEM_PRIVATE_SIZE	2432
#define KEM_SECRET_SIZE		64

/* Call it before any other use of OpenSSL. */
bool crypto_init(void);

EVP_MD_CTX *hash_new(void);
/* The hash of what has been absorbed so far; more can follow. */
bool hash_peek(const EVP_MD_CTX *hash, __u8 out[HASH_SIZE]);
bool hmac(const __u8 key[HASH_SIZE], const void *data, size_t len,
	  __u8 out[HASH_SIZE]);

/* With the default salt, of zeros. */
bool hkdf_extract(const void *material, size_t len, __u8 out[HASH_SIZE]);
bool hkdf_expand(const __u8 secret[HASH_SIZE], const void *info,
		 size_t info_len, __u8 *out, size_t len);

/* AES-256-GCM in place.  The 16-octet tag follows the @len octets of @text. */
bool aead_seal(const __u8 *key, const __u8 *nonce, const __u8 *aad,
	       size_t aad_len, __u8 *text, size_t len);
bool aead_open(const __u8 *key, const __u8 *nonce, const __u8 *aad,
	       size_t aad_len, __u8 *text, size_t len);

bool signature_make(EVP_PKEY *identity, const void *data, size_t len,
		    __u8 signature[SIGNATURE_SIZE]);
bool signature_check(const __u8 *public_key, const void *data, size_t len,
		     const __u8 signature[SIGNATURE_SIZE]);

EVP_PKEY *kem_generate(__u8 share[KEM_SHARE_SIZE]);
bool kem_export(EVP_PKEY *key, __u8 private_key[KEM_PRIVATE_SIZE]);
EVP_PKEY *kem_import(const __u8 private_key[KEM_PRIVATE_SIZE]);
bool kem_encapsulate(const __u8 share[KEM_SHARE_SIZE],
		     __u8 ciphertext[KEM_CIPHERTEXT_SIZE],
		     __u8 secret[KEM_SECRET_SIZE]);
bool kem_decapsulate(EVP_PKEY *key,
		     const __u8 ciphertext[KEM_CIPHERTEXT_SIZE],
		     __u8 secret[KEM_SECRET_SIZE]);

#endif
