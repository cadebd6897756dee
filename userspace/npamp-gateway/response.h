/* SPDX-License-Identifier: MIT */
/* A carried HTTP response, written to a client as it comes. */
#ifndef GATEWAY_RESPONSE_H
#define GATEWAY_RESPONSE_H

#include "link.h"

enum framing {
	FRAMING_UNKNOWN,	/* nothing has been written */
	FRAMING_NO_BODY,
	FRAMING_LENGTH,
	FRAMING_CHUNKS,
	FRAMING_CLOSE,
};

/* The owner sets the three flags, from the request. */
struct response {
	bool head, old;		/* HEAD, and HTTP/1.0 */
	bool closing;		/* no request follows on this connection */
	bool probed;
	enum framing framing;
	__u64 left;		/* of FRAMING_LENGTH */
};

/* Writes a response, event or end.  Returns NULL, or why HTTP/1 cannot say it. */
const char *response_put(struct response *response, struct link *link,
			 const struct npamp_message *msg);
/* Finds out, if it can, whether a client that has stopped sending still reads. */
void response_probe(struct response *response, struct link *link);

#endif
