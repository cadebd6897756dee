/* SPDX-License-Identifier: MIT */
/* Ed25519 keys: this host's in a PKCS#8 file, and public ones as text. */
#ifndef CONFIG_IDENTITY_H
#define CONFIG_IDENTITY_H

#include <stdbool.h>
#include <linux/npamp.h>
#include <openssl/types.h>

#define IDENTITY_FILE		"identity.pem"
#define IDENTITY_NEXT_FILE	"identity-next.pem"

#define KEY_TEXT_SIZE		45	/* base64 and a NUL */

EVP_PKEY *identity_load(const char *folder, const char *name);

/* The same, but makes a missing key.  Racing callers all get the same one. */
EVP_PKEY *identity_obtain(const char *folder, const char *name);

/* Both return @text. */
char *identity_format(const EVP_PKEY *identity, char text[KEY_TEXT_SIZE]);
char *key_format(const __u8 key[NPAMP_KEY_SIZE], char text[KEY_TEXT_SIZE]);

bool key_parse(const char *text, __u8 key[NPAMP_KEY_SIZE]);

#endif
