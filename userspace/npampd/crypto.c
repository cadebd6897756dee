// SPDX-License-Identifier: MIT
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>
#include <sodium.h>

#include "crypto.h"

#define KEM_NAME	"X25519MLKEM768"
#define GCM_TAG_SIZE	16

/* Looking an algorithm up by name costs more than most of its uses. */
static EVP_MD *sha256;
static EVP_CIPHER *aes_gcm;
static EVP_KDF *hkdf;

/* OpenSSL frees some blocks that hold secrets, such as an SSL, unerased. */
static void erasing_free(void *block, const char *file, int line)
{
	if (block)
		explicit_bzero(block, malloc_usable_size(block));
	free(block);
}

bool crypto_init(void)
{
	if (!CRYPTO_set_mem_functions(NULL, NULL, erasing_free) || sodium_init() < 0)
		return false;
	sha256 = EVP_MD_fetch(NULL, "SHA256", NULL);
	aes_gcm = EVP_CIPHER_fetch(NULL, "AES-256-GCM", NULL);
	hkdf = EVP_KDF_fetch(NULL, "HKDF", NULL);
	return sha256 && aes_gcm && hkdf;
}

EVP_MD_CTX *hash_new(void)
{
	EVP_MD_CTX *hash = EVP_MD_CTX_new();

	if (hash && EVP_DigestInit_ex2(hash, sha256, NULL))
		return hash;
	EVP_MD_CTX_free(hash);
	return NULL;
}

bool hash_peek(const EVP_MD_CTX *hash, __u8 out[HASH_SIZE])
{
	EVP_MD_CTX *copy = EVP_MD_CTX_dup(hash);
	bool ok = copy && EVP_DigestFinal_ex(copy, out, NULL);

	EVP_MD_CTX_free(copy);
	return ok;
}

bool hmac(const __u8 key[HASH_SIZE], const void *data, size_t len,
	  __u8 out[HASH_SIZE])
{
	return EVP_Q_mac(NULL, "HMAC", NULL, "SHA256", NULL, key, HASH_SIZE,
			 data, len, out, HASH_SIZE, NULL);
}

/* RFC 5869, 2.2. */
bool hkdf_extract(const void *material, size_t len, __u8 out[HASH_SIZE])
{
	static const __u8 salt[HASH_SIZE];

	return hmac(salt, material, len, out);
}

bool hkdf_expand(const __u8 secret[HASH_SIZE], const void *info,
		 size_t info_len, __u8 *out, size_t len)
{
	int mode = EVP_KDF_HKDF_MODE_EXPAND_ONLY;
	char digest[] = "SHA256";
	const OSSL_PARAM params[] = {
		OSSL_PARAM_int(OSSL_KDF_PARAM_MODE, &mode),
		OSSL_PARAM_utf8_string(OSSL_KDF_PARAM_DIGEST, digest, strlen(digest)),
		OSSL_PARAM_octet_string(OSSL_KDF_PARAM_KEY, (void *)secret, HASH_SIZE),
		OSSL_PARAM_octet_string(OSSL_KDF_PARAM_INFO, (void *)info, info_len),
		OSSL_PARAM_END
	};
	EVP_KDF_CTX *ctx = EVP_KDF_CTX_new(hkdf);
	bool ok = ctx && EVP_KDF_derive(ctx, out, len, params) > 0;

	EVP_KDF_CTX_free(ctx);
	return ok;
}

static bool aead(bool seal, const __u8 *key, const __u8 *nonce,
		 const __u8 *aad, size_t aad_len, __u8 *text, size_t len)
{
	EVP_CIPHER_CTX *ctx = EVP_CIPHER_CTX_new();
	__u8 *tag = text + len;
	bool ok;
	int n;

	ok = ctx && EVP_CipherInit_ex2(ctx, aes_gcm, key, nonce, seal, NULL) &&
	     EVP_CipherUpdate(ctx, NULL, &n, aad, aad_len) &&
	     EVP_CipherUpdate(ctx, text, &n, text, len) &&
	     (seal || EVP_CIPHER_CTX_ctrl(ctx, EVP_CTRL_AEAD_SET_TAG,
					  GCM_TAG_SIZE, tag) > 0) &&
	     EVP_CipherFinal_ex(ctx, tag, &n) &&
	     (!seal || EVP_CIPHER_CTX_ctrl(ctx, EVP_CTRL_AEAD_GET_TAG,
					   GCM_TAG_SIZE, tag) > 0);
	EVP_CIPHER_CTX_free(ctx);
	return ok;
}

bool aead_seal(const __u8 *key, const __u8 *nonce, const __u8 *aad,
	       size_t aad_len, __u8 *text, size_t len)
{
	return aead(true, key, nonce, aad, aad_len, text, len);
}

bool aead_open(const __u8 *key, const __u8 *nonce, const __u8 *aad,
	       size_t aad_len, __u8 *text, size_t len)
{
	return aead(false, key, nonce, aad, aad_len, text, len);
}

/* Signatures are the dearest steps, and libsodium takes under half of OpenSSL's instructions. */
bool signature_make(EVP_PKEY *identity, const void *data, size_t len,
		    __u8 signature[SIGNATURE_SIZE])
{
	size_t seed_len = crypto_sign_ed25519_SEEDBYTES;
	size_t public_len = crypto_sign_ed25519_PUBLICKEYBYTES;
	__u8 pair[crypto_sign_ed25519_SECRETKEYBYTES];
	bool ok;

	ok = EVP_PKEY_get_raw_private_key(identity, pair, &seed_len) &&
	     EVP_PKEY_get_raw_public_key(identity, pair + seed_len, &public_len) &&
	     !crypto_sign_ed25519_detached(signature, NULL, data, len, pair);
	explicit_bzero(pair, sizeof(pair));
	return ok;
}

/* It also refuses keys of small order, for which anyone can sign. */
bool signature_check(const __u8 *public_key, const void *data, size_t len,
		     const __u8 signature[SIGNATURE_SIZE])
{
	return !crypto_sign_ed25519_verify_detached(signature, data, len, public_key);
}

/*
 * OpenSSL's hybrid for TLS has the layouts of the handshake binding's
 * section 4, and refuses an X25519 result of all zeros.
 */
EVP_PKEY *kem_generate(__u8 share[KEM_SHARE_SIZE])
{
	EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, KEM_NAME);

	if (key &&
	    EVP_PKEY_get_octet_string_param(key, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY,
					    share, KEM_SHARE_SIZE, NULL))
		return key;
	EVP_PKEY_free(key);
	return NULL;
}

bool kem_export(EVP_PKEY *key, __u8 private_key[KEM_PRIVATE_SIZE])
{
	size_t len = KEM_PRIVATE_SIZE;

	return EVP_PKEY_get_raw_private_key(key, private_key, &len) && len == KEM_PRIVATE_SIZE;
}

EVP_PKEY *kem_import(const __u8 private_key[KEM_PRIVATE_SIZE])
{
	return EVP_PKEY_new_raw_private_key_ex(NULL, KEM_NAME, NULL, private_key,
					       KEM_PRIVATE_SIZE);
}

bool kem_encapsulate(const __u8 share[KEM_SHARE_SIZE],
		     __u8 ciphertext[KEM_CIPHERTEXT_SIZE],
		     __u8 secret[KEM_SECRET_SIZE])
{
	size_t ciphertext_len = KEM_CIPHERTEXT_SIZE, secret_len = KEM_SECRET_SIZE;
	EVP_PKEY_CTX *ctx;
	EVP_PKEY *key;
	bool ok;

	key = EVP_PKEY_new_raw_public_key_ex(NULL, KEM_NAME, NULL, share,
					     KEM_SHARE_SIZE);
	ctx = key ? EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL) : NULL;
	ok = ctx && EVP_PKEY_encapsulate_init(ctx, NULL) > 0 &&
	     EVP_PKEY_encapsulate(ctx, ciphertext, &ciphertext_len, secret,
				  &secret_len) > 0;
	EVP_PKEY_CTX_free(ctx);
	EVP_PKEY_free(key);
	return ok;
}

bool kem_decapsulate(EVP_PKEY *key,
		     const __u8 ciphertext[KEM_CIPHERTEXT_SIZE],
		     __u8 secret[KEM_SECRET_SIZE])
{
	EVP_PKEY_CTX *ctx = EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL);
	size_t len = KEM_SECRET_SIZE;
	bool ok;

	ok = ctx && EVP_PKEY_decapsulate_init(ctx, NULL) > 0 &&
	     EVP_PKEY_decapsulate(ctx, secret, &len, ciphertext,
				  KEM_CIPHERTEXT_SIZE) > 0;
	EVP_PKEY_CTX_free(ctx);
	return ok;
}
