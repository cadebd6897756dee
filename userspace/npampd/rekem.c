// SPDX-License-Identifier: MIT
/* The key exchanges of the kernel's ratchets.  Nothing is kept between two jobs. */
#include <errno.h>
#include <string.h>
#include <openssl/err.h>
#include <openssl/evp.h>

#include "daemon.h"

static bool generate(struct kem_values *result)
{
	EVP_PKEY *key = kem_generate(result->share);
	bool ok = key && kem_export(key, result->private_key);

	EVP_PKEY_free(key);
	result->present = KEM_HAS(SHARE) | KEM_HAS(PRIVATE_KEY);
	return ok;
}

static bool encapsulate(const struct kem_values *job, struct kem_values *result)
{
	result->present = KEM_HAS(CIPHERTEXT) | KEM_HAS(SECRET);
	return kem_encapsulate(job->share, result->ciphertext, result->secret);
}

static bool decapsulate(const struct kem_values *job, struct kem_values *result)
{
	EVP_PKEY *key = kem_import(job->private_key);
	bool ok = key && kem_decapsulate(key, job->ciphertext, result->secret);

	EVP_PKEY_free(key);
	result->present = KEM_HAS(SECRET);
	return ok;
}

static bool work(const struct kem_values *job, struct kem_values *result)
{
	if (job->present & KEM_HAS(PRIVATE_KEY))
		return decapsulate(job, result);
	return job->present & KEM_HAS(SHARE) ? encapsulate(job, result) : generate(result);
}

int rekem_serve(struct daemon *daemon)
{
	struct kem_values job = {}, result = {};
	int err = kernel_kem_get(&daemon->kernel, &job);

	if (!err) {
		result.id = job.id;
		if (!work(&job, &result)) {
			service_complain("a new key exchange failed, which ends its association");
			ERR_clear_error();
			result.present = 0;
		}
		err = kernel_kem_done(&daemon->kernel, &result);
	}
	explicit_bzero(&job, sizeof(job));
	explicit_bzero(&result, sizeof(result));
	/* The association may have ended meanwhile. */
	return err == -ENOENT ? 0 : err;
}
