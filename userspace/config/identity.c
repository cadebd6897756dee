// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/pem.h>

#include "common/text.h"
#include "folder.h"
#include "identity.h"

/* Not through stdio, whose buffer would keep a copy of the key. */
static EVP_PKEY *read_key(int fd, const char *path)
{
	char no_passphrase[] = "";
	EVP_PKEY *key;
	struct stat st;
	BIO *bio;

	if (fstat(fd, &st) || st.st_mode & 077) {
		say("%s: other users have access; chmod 600 it, or rotate the key",
		    path);
		return NULL;
	}
	bio = BIO_new_fd(fd, BIO_NOCLOSE);
	key = bio ? PEM_read_bio_PrivateKey(bio, NULL, NULL, no_passphrase) : NULL;
	BIO_free(bio);
	ERR_clear_error();
	if (key && EVP_PKEY_is_a(key, "ED25519"))
		return key;
	say("%s: not an Ed25519 private key in unencrypted PKCS#8 PEM", path);
	EVP_PKEY_free(key);
	return NULL;
}

EVP_PKEY *identity_load(const char *folder, const char *name)
{
	char *path = folder_path(folder, name);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	EVP_PKEY *key = NULL;

	if (fd < 0) {
		say("cannot read %s: %m", path);
	} else {
		key = read_key(fd, path);
		close(fd);
	}
	free(path);
	return key;
}

static int create(const char *folder, const char *name)
{
	EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "ED25519");
	BIO *bio = BIO_new(BIO_s_secmem());
	int ret = -1;
	char *pem;
	long len;

	if (key && bio &&
	    PEM_write_bio_PrivateKey(bio, key, NULL, NULL, 0, NULL, NULL)) {
		len = BIO_get_mem_data(bio, &pem);
		ret = folder_create(folder) ?:
		      folder_write(folder, name, pem, len, 0600, false);
	} else {
		say("OpenSSL cannot make an Ed25519 key");
	}
	BIO_free(bio);
	EVP_PKEY_free(key);
	return ret;
}

EVP_PKEY *identity_obtain(const char *folder, const char *name)
{
	char *path = folder_path(folder, name);
	bool missing = access(path, F_OK) && errno == ENOENT;

	free(path);
	if (missing && create(folder, name))
		return NULL;
	return identity_load(folder, name);
}

char *identity_format(const EVP_PKEY *identity, char text[KEY_TEXT_SIZE])
{
	__u8 key[NPAMP_KEY_SIZE];
	size_t len = sizeof(key);

	if (!EVP_PKEY_get_raw_public_key(identity, key, &len))
		die("OpenSSL cannot give the public key");
	return key_format(key, text);
}

char *key_format(const __u8 key[NPAMP_KEY_SIZE], char text[KEY_TEXT_SIZE])
{
	EVP_EncodeBlock((__u8 *)text, key, NPAMP_KEY_SIZE);
	return text;
}

/* OpenSSL's decoder is lenient; a key has only the spelling that we print. */
bool key_parse(const char *text, __u8 key[NPAMP_KEY_SIZE])
{
	__u8 padded[NPAMP_KEY_SIZE + 1];
	char again[KEY_TEXT_SIZE];

	if (strlen(text) != KEY_TEXT_SIZE - 1 ||
	    EVP_DecodeBlock(padded, (const __u8 *)text,
			    KEY_TEXT_SIZE - 1) != sizeof(padded))
		return false;
	memcpy(key, padded, NPAMP_KEY_SIZE);
	return !strcmp(text, key_format(key, again));
}
