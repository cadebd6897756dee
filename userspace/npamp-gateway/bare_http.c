// SPDX-License-Identifier: MIT
/* Bare HTTP: each request is an exchange, whatever its path. */
#include "egress.h"
#include "ingress.h"
#include "mapping.h"

const struct mapping http_mapping = {
	.class = NPAMP_CLASS_HTTP,
	.root = "",
	.request = client_carry,
	.take = caller_fetch,
};
