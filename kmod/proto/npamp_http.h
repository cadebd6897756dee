/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Validation of the HTTP-Carriage Object (CC-HTTP, sections 4 and 5). */
#ifndef _NPAMP_HTTP_H
#define _NPAMP_HTTP_H

#include "proto/npamp_msg.h"

/* What the other checks need to know of an object.  An absent key's data is NULL. */
struct npamp_http {
	struct npamp_span method;
	struct npamp_span target;
	struct npamp_span body;
	u64 status;
	bool zero_length;	/* it has "content-length: 0" */
	bool announces_body;	/* it has another length, a transfer coding or an event stream */
};

int npamp_http_read(const struct npamp_msg *msg, struct npamp_http *http);

#endif /* _NPAMP_HTTP_H */
