// SPDX-License-Identifier: MIT
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <sys/random.h>

#include "fields.h"
#include "websocket.h"

#define MAX_UNREAD_ANSWERS	64
#define EARLY_SIZE		(64 << 10)
#define CLOSE_WORD		"close "
#define CODE_DIGITS		4
#define GUID			"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"

/* A frame's mask takes four octets, so they are fetched in bulk. */
static void fill_random(void *to, size_t len)
{
	static char pool[256];
	static size_t left;

	if (left < len) {
		if (getrandom(pool, sizeof(pool), 0) != sizeof(pool))
			die("cannot get random numbers: %m");
		left = sizeof(pool);
	}
	left -= len;
	memcpy(to, pool + left, len);
}

void websocket_make_key(char key[WEBSOCKET_KEY_LEN + 1])
{
	unsigned char nonce[16];

	fill_random(nonce, sizeof(nonce));
	EVP_EncodeBlock((unsigned char *)key, nonce, sizeof(nonce));
}

/* RFC 6455, section 4.2.2 */
void websocket_make_accept(char accept[WEBSOCKET_ACCEPT_LEN + 1], const char *key)
{
	unsigned char text[WEBSOCKET_KEY_LEN + sizeof(GUID)], digest[SHA_DIGEST_LENGTH];

	memcpy(mempcpy(text, key, WEBSOCKET_KEY_LEN), GUID, sizeof(GUID));
	must(SHA1(text, sizeof(text) - 1, digest));
	EVP_EncodeBlock((unsigned char *)accept, digest, sizeof(digest));
}

static ssize_t take_input(wslay_event_context_ptr context, uint8_t *to, size_t len, int flags,
			  void *data)
{
	struct websocket *ws = data;
	struct npamp_span input = span_clip(buffer_span(&ws->link->in), len);

	if (!input.len) {
		wslay_event_set_error(context, WSLAY_ERR_WOULDBLOCK);
		return -1;
	}
	span_put((char *)to, input);
	buffer_consume(&ws->link->in, input.len);
	return input.len;
}

/* It takes everything, so wslay's own queue is empty between calls. */
static ssize_t give_output(wslay_event_context_ptr context, const uint8_t *from, size_t len,
			   int flags, void *data)
{
	struct websocket *ws = data;

	if (ws->started)
		link_send(ws->link, span_of(from, len));
	else
		buffer_add(&ws->early, span_of(from, len));
	return len;
}

static int make_mask(wslay_event_context_ptr context, uint8_t *to, size_t len, void *data)
{
	fill_random(to, len);
	return 0;
}

static void fail(struct websocket *ws, unsigned int code, const char *why)
{
	websocket_close(ws, code, npamp_str(why));
	ws->ops->broken(ws, why);
}

static void on_frame(wslay_event_context_ptr context,
		     const struct wslay_event_on_frame_recv_start_arg *frame, void *data)
{
	struct websocket *ws = data;

	ws->opcode = frame->opcode;
	if (!wslay_is_ctrl_frame(ws->opcode))
		ws->expected = frame->fin ? buffer_len(&ws->message) + frame->payload_length :
					    MAX_MESSAGE;
	if (!wslay_is_ctrl_frame(ws->opcode) &&
	    frame->payload_length > MAX_MESSAGE - buffer_len(&ws->message))
		fail(ws, WSLAY_CODE_MESSAGE_TOO_BIG,
		     "a WebSocket message is over 16 MiB less 1 KiB");
}

static void on_chunk(wslay_event_context_ptr context,
		     const struct wslay_event_on_frame_recv_chunk_arg *chunk, void *data)
{
	struct websocket *ws = data;

	if (!ws->closed && !wslay_is_ctrl_frame(ws->opcode))
		buffer_add(&ws->message, span_of(chunk->data, chunk->data_length));
}

static void on_message(wslay_event_context_ptr context,
		       const struct wslay_event_on_msg_recv_arg *got, void *data)
{
	struct websocket *ws = data;

	if (ws->closed)
		return;
	if (got->opcode == WSLAY_CONNECTION_CLOSE) {
		/* wslay has queued the answer. */
		ws->closed = true;
		ws->ops->closed(ws, got->status_code ?: WSLAY_CODE_NO_STATUS_RCVD,
				got->status_code ? span_of(got->msg + 2, got->msg_length - 2) :
						   span_of("", 0));
	} else if (got->opcode == WSLAY_PING) {
		ws->unread_answers++;
	} else if (got->opcode != WSLAY_PONG) {
		ws->ops->message(ws, got->opcode == WSLAY_TEXT_FRAME ? NPAMP_CONTENT_JSON :
				 NPAMP_CONTENT_CBOR, buffer_span(&ws->message));
		buffer_release(&ws->message);
		ws->passed_on = true;
		if (ws->memory.held)
			task_wake(ws->link->task);
	}
}

/*
 * The fragments are joined here, since wslay would reserve what a frame only
 * announces, and keep a block for each fragment however small.
 */
static void make_context(struct websocket *ws)
{
	static const struct wslay_event_callbacks callbacks = {
		.recv_callback = take_input,
		.send_callback = give_output,
		.genmask_callback = make_mask,
		.on_frame_recv_start_callback = on_frame,
		.on_frame_recv_chunk_callback = on_chunk,
		.on_msg_recv_callback = on_message,
	};

	if (ws->server ? wslay_event_context_server_init(&ws->context, &callbacks, ws) :
			 wslay_event_context_client_init(&ws->context, &callbacks, ws))
		must(NULL);
	wslay_event_config_set_no_buffering(ws->context, 1);
	wslay_event_config_set_max_recv_msg_length(ws->context, UINT64_MAX);
}

void websocket_init(struct websocket *ws, const struct websocket_ops *ops, struct link *link,
		    bool server)
{
	*ws = (struct websocket){ .ops = ops, .link = link, .server = server };
	make_context(ws);
}

void websocket_start(struct websocket *ws)
{
	ws->started = true;
	if (ws->early.data)
		link_add(ws->link, buffer_span(&ws->early));
	buffer_release(&ws->early);
}

void websocket_release(struct websocket *ws)
{
	wslay_event_context_free(ws->context);
	quota_return(&memory_quota, &ws->memory, 0);
	buffer_release(&ws->message);
	buffer_release(&ws->early);
}

bool websocket_congested(const struct websocket *ws)
{
	return ws->started ? link_congested(ws->link) : buffer_len(&ws->early) > EARLY_SIZE;
}

/* The owner reads again only once the association has taken the last message. */
static bool has_memory(struct websocket *ws)
{
	if (ws->passed_on)
		quota_return(&memory_quota, &ws->memory, 0);
	ws->passed_on = false;
	return buffer_len(&ws->message) <= SMALL_MESSAGE ||
	       quota_take(&memory_quota, &ws->memory, ws->expected, ws->link->task);
}

void websocket_read(struct websocket *ws)
{
	if (!websocket_congested(ws))
		ws->unread_answers = 0;
	if (!ws->started || ws->closed || ws->unread_answers > MAX_UNREAD_ANSWERS ||
	    !has_memory(ws))
		return;
	link_fill(ws->link);
	if (buffer_len(&ws->link->in) && wslay_event_recv(ws->context) && !ws->closed) {
		/* For a bad header, wslay has queued a close that gives no code. */
		wslay_event_context_free(ws->context);
		make_context(ws);
		fail(ws, WSLAY_CODE_PROTOCOL_ERROR, "a WebSocket frame is malformed");
	}
	wslay_event_send(ws->context);
	if (ws->closed || (wslay_event_want_read(ws->context) && !ws->link->eof))
		return;
	ws->closed = true;
	ws->ops->broken(ws, wslay_event_want_read(ws->context) ?
			"the WebSocket ended without a close" : "a WebSocket frame is malformed");
}

void websocket_send(struct websocket *ws, enum npamp_content content, struct npamp_span body)
{
	struct wslay_event_msg message = {
		.opcode = content == NPAMP_CONTENT_CBOR ? WSLAY_BINARY_FRAME : WSLAY_TEXT_FRAME,
		.msg = (const uint8_t *)body.ptr,
		.msg_length = body.len,
	};

	if (ws->closed)
		return;
	if (message.opcode == WSLAY_TEXT_FRAME && utf8_prefix(body) != body.len) {
		fail(ws, WSLAY_CODE_INTERNAL_SERVER_ERROR, "a JSON message is not UTF-8");
		return;
	}
	if (wslay_event_queue_msg(ws->context, &message) == WSLAY_ERR_NOMEM)
		must(NULL);
	wslay_event_send(ws->context);
}

void websocket_answer(struct websocket *ws, enum npamp_content content, struct npamp_span body)
{
	ws->unread_answers++;
	websocket_send(ws, content, body);
}

void websocket_close(struct websocket *ws, unsigned int code, struct npamp_span reason)
{
	if (ws->closed)
		return;
	ws->closed = true;
	reason.len = utf8_prefix(span_clip(reason, WEBSOCKET_REASON_MAX));
	wslay_event_queue_close(ws->context, code == WSLAY_CODE_NO_STATUS_RCVD ? 0 : code,
				(const uint8_t *)reason.ptr, reason.len);
	wslay_event_send(ws->context);
}

struct npamp_span websocket_describe_close(char room[WEBSOCKET_CLOSE_SIZE], unsigned int code,
					   struct npamp_span reason)
{
	char *to = room + sprintf(room, CLOSE_WORD "%hu ", (unsigned short)code);

	return span_of(room, span_put(to, span_clip(reason, WEBSOCKET_REASON_MAX)) - room);
}

/* RFC 6455, section 7.4, and its registry. */
static bool may_be_sent(unsigned int code)
{
	return (code >= 1000 && code <= 1014 && code != 1004 && code != 1006) ||
	       (code >= 3000 && code <= 4999);
}

bool websocket_close_as_told(struct websocket *ws, struct npamp_span text)
{
	char digits[CODE_DIGITS + 2] = {};
	unsigned int code;

	if (!skip_prefix(&text, npamp_str(CLOSE_WORD)))
		return false;
	span_put(digits, span_clip(text, CODE_DIGITS + 1));
	code = strtoul(digits, NULL, 10);
	skip_prefix(&text, npamp_str(digits));
	if (!may_be_sent(code) || digits[CODE_DIGITS] > ' ' || text.len > WEBSOCKET_REASON_MAX)
		return false;
	websocket_close(ws, code, text);
	return true;
}
