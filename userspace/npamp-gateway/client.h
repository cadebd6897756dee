/* SPDX-License-Identifier: MIT */
/* A client of ingress, as the files of ingress share it.  Mappings use ingress.h. */
#ifndef GATEWAY_CLIENT_H
#define GATEWAY_CLIENT_H

#include "ingress.h"
#include "pool.h"
#include "relay.h"
#include "request.h"
#include "response.h"

enum client_state {
	READING,	/* a request, or nothing yet */
	ANSWERING,	/* the request is whole; it stays in the input until it is answered */
	ASKING,		/* the same for a WebSocket's handshake */
	OPENING,	/* the WebSocket, once the service has taken what opens it */
	RELAYING,
	FINISHING,	/* what remains is written, and input is discarded */
	OVER,
};

struct client {
	struct task task;
	enum client_state state;
	__u64 deadline;		/* of READING or FINISHING; 0 until it is needed */
	struct link link;
	struct http_reader reader;
	struct response response;
	struct claim memory;	/* for the request's body */
	bool checked;		/* the head of the request */

	struct lease lease;
	bool queued;		/* the request waits for an association */
	bool personal;		/* the server may have authenticated the connection */
	__s64 exchange;
	client_reply_fn *on_reply;	/* while the exchange is a question to egress */
	struct client **holder;	/* see client_hold() */
	struct task *producer;

	struct relay *relay;
	struct buffer accepted;	/* the server's header fields for the 101 */
};

void client_enter(struct client *client, enum client_state state);
/* Drops the request, which needs no more answering than it has had. */
void client_drop_request(struct client *client);

/* upgrade.c: from ASKING to RELAYING */
void upgrade_begin(struct client *client, struct npamp_http *http);
void upgrade_finish(struct client *client);

/* carry.c: a message from the association */
void client_take(struct client *client, const struct npamp_message *msg);

#endif
