// SPDX-License-Identifier: MIT
#include <string.h>

#include "generation.h"

const struct generation generations[] = {
	{
		.alpn = "n-pamp/2",
		.client_context = "N-PAMP/2, client CertificateVerify",
		.server_context = "N-PAMP/2, server CertificateVerify",
	},
	{}
};

const struct generation *generation_find(const void *alpn, size_t len)
{
	const struct generation *generation;

	for (generation = generations; generation->alpn; generation++)
		if (strlen(generation->alpn) == len &&
		    !memcmp(generation->alpn, alpn, len))
			return generation;
	return NULL;
}
