/* SPDX-License-Identifier: MIT */
/*
 * What one gateway asks of the other: an HTTP request and its whole response, in
 * an ordinary exchange whose id is NPAMP_GATEWAY_ID.  libnpamp answers for a
 * native service, which sees nothing.
 */
#ifndef GATEWAY_TUNNEL_H
#define GATEWAY_TUNNEL_H

#include "job.h"

#define TUNNEL_MAX_BODY		(8 << 20)

/* The first header of a gateway's response.  Its value is one of the next two. */
#define TUNNEL_FIELD		"npamp-gateway"
#define TUNNEL_ACCEPTED		"websocket"
#define TUNNEL_ANSWERED		"response"

/* Like npamp_send(), for an HTTP request or response, on any mapping. */
__s64 tunnel_send(struct npamp_conn *conn, const struct npamp_message *msg,
		  struct npamp_failure *why);
/* @msg as one on HTTP carriage, until the next call; or NULL if it is not that. */
const struct npamp_message *tunnel_open(const struct npamp_message *msg);

static inline bool is_tunnelled(const struct npamp_message *msg)
{
	return msg->kind == NPAMP_REQUEST && npamp_span_is(msg->id, NPAMP_GATEWAY_ID);
}

/* Whether that request, once opened, is a WebSocket's handshake. */
bool is_handshake(const struct npamp_http *http);

/* Egress answers.  @outcome is the value of TUNNEL_FIELD. */
void tunnel_answer(struct watch *assoc, __s64 exchange, const struct npamp_http *http,
		   struct npamp_span body, const char *outcome);
/* The same with TUNNEL_ANSWERED, as a job's answer function. */
void tunnel_pass_on(struct job *job, struct npamp_http *http, struct npamp_span body);

#endif
