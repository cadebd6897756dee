/* SPDX-License-Identifier: MIT */
/* WebSocket messages on a link, and the fields of the opening handshake. */
#ifndef GATEWAY_WEBSOCKET_H
#define GATEWAY_WEBSOCKET_H

#include <wslay/wslay.h>

#include "link.h"
#include "quota.h"

#define WEBSOCKET_KEY_LEN	24
#define WEBSOCKET_ACCEPT_LEN	28
#define WEBSOCKET_REASON_MAX	123
#define WEBSOCKET_UPGRADE	"upgrade: websocket\r\nconnection: Upgrade\r\n"

struct websocket;

struct websocket_ops {
	/* @content is NPAMP_CONTENT_JSON for text, and CBOR for binary. */
	void (*message)(struct websocket *ws, enum npamp_content content, struct npamp_span body);
	/* The other end has closed it.  @code is 1005 if it gave none. */
	void (*closed)(struct websocket *ws, unsigned int code, struct npamp_span reason);
	/* It ended in any other way that websocket_close() did not ask for. */
	void (*broken)(struct websocket *ws, const char *why);
};

struct websocket {
	const struct websocket_ops *ops;
	struct link *link;
	wslay_event_context_ptr context;
	struct buffer message;	/* the fragments so far */
	struct claim memory;	/* for those, until the message has been passed on */
	size_t expected;	/* the most that the message can come to */
	bool passed_on;		/* a message has been, since the last read */
	struct buffer early;	/* output that waits for the handshake */
	unsigned int unread_answers;
	__u8 opcode;		/* of the frame that is arriving */
	bool server, started;
	bool closed;		/* no more goes either way; link_finish() is due */
};

void websocket_init(struct websocket *ws, const struct websocket_ops *ops, struct link *link,
		    bool server);
/* The handshake is over, and gone from the link's input. */
void websocket_start(struct websocket *ws);
void websocket_release(struct websocket *ws);

/* Reads the link once, and calls the ops. */
void websocket_read(struct websocket *ws);
void websocket_send(struct websocket *ws, enum npamp_content content, struct npamp_span body);
/* The same for an answer of the gateway's own.  Too many unread stop the reading. */
void websocket_answer(struct websocket *ws, enum npamp_content content, struct npamp_span body);
/* It sends as much of @reason as is UTF-8 and fits. */
void websocket_close(struct websocket *ws, unsigned int code, struct npamp_span reason);
/* Between gateways, a close frame is the text "close CODE REASON". */
#define WEBSOCKET_CLOSE_SIZE	(sizeof("close 65535 ") + WEBSOCKET_REASON_MAX)
struct npamp_span websocket_describe_close(char room[WEBSOCKET_CLOSE_SIZE], unsigned int code,
					   struct npamp_span reason);
/* Closes as @text says.  Returns false if it is no such text. */
bool websocket_close_as_told(struct websocket *ws, struct npamp_span text);
bool websocket_congested(const struct websocket *ws);

/* Each result ends with a NUL. */
void websocket_make_key(char key[WEBSOCKET_KEY_LEN + 1]);
void websocket_make_accept(char accept[WEBSOCKET_ACCEPT_LEN + 1], const char *key);

#endif
