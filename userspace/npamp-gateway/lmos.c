// SPDX-License-Identifier: MIT
/* LMOS: a WebSocket is an association, and any other request asks for a description. */
#include <openssl/evp.h>
#include <yyjson.h>

#include "fields.h"
#include "lmos.h"
#include "mapping.h"
#include "tunnel.h"
#include "url.h"

/* Ingress speaks at once.  A caller that is silent for so long is a native one. */
#define SILENCE_MS	1000

struct npamp_span lmos_compose_own(const char *type, const char *key, struct npamp_span value)
{
	yyjson_mut_doc *doc = must(yyjson_mut_doc_new(NULL));
	yyjson_mut_val *root = must(yyjson_mut_obj(doc));
	struct npamp_span json;

	yyjson_mut_obj_add_str(doc, root, "messageType", type);
	yyjson_mut_obj_add_str(doc, root, "messageID", NPAMP_GATEWAY_ID);
	yyjson_mut_obj_add_strn(doc, root, key, value.ptr, value.len);
	json.ptr = must(yyjson_mut_val_write(root, 0, &json.len));
	yyjson_mut_doc_free(doc);
	return json;
}

void lmos_read_member(struct buffer *to, struct npamp_span json, const char *key)
{
	yyjson_doc *doc = yyjson_read(json.ptr, json.len, 0);
	yyjson_val *value = yyjson_obj_get(yyjson_doc_get_root(doc), key);

	if (yyjson_is_str(value))
		buffer_add(to, span_of(yyjson_get_str(value), yyjson_get_len(value)));
	yyjson_doc_free(doc);
}

/* HTTP is not UTF-8, so it travels in base64. */
static struct npamp_span lmos_wrap(enum npamp_kind kind, struct npamp_span http)
{
	unsigned char *coded = must(malloc(http.len / 3 * 4 + 5));
	int len = EVP_EncodeBlock(coded, (const unsigned char *)http.ptr, http.len);
	const char *type = kind == NPAMP_REQUEST ? GATEWAY_REQUEST : GATEWAY_RESPONSE;
	struct npamp_span json = lmos_compose_own(type, "http", span_of(coded, len));

	free(coded);
	return json;
}

/* The padding decodes to NULs after the HTTP message, where its reader does not look. */
static void lmos_unwrap(struct buffer *http, struct npamp_span json)
{
	struct buffer coded = {};
	int len;

	lmos_read_member(&coded, json, "http");
	if (!coded.data)
		return;
	buffer_reserve(http, coded.end);
	len = EVP_DecodeBlock((unsigned char *)http->data, (unsigned char *)coded.data, coded.end);
	http->end = len > 0 ? len : 0;
	buffer_release(&coded);
}

/* The client's own path if that is allowed, and otherwise that of --to; and both queries. */
static void add_target(struct buffer *target, struct npamp_span asked)
{
	struct npamp_span query = npamp_str(server_url.target), path = take_until(&query, "?");
	struct npamp_span own_path = take_until(&asked, "?");

	buffer_add(target, own_path.len && url_allows(own_path) ? own_path : path);
	buffer_add(target, query);
	if (query.len && skip_prefix(&asked, npamp_str("?")) && asked.len)
		buffer_add(target, npamp_str("&"));
	buffer_add(target, asked);
}

static struct relay *relay_of(const struct caller *caller)
{
	return caller->websocket ? caller->websocket->relay : NULL;
}

/* A server that ignores Upgrade may answer with a property, which no rule has judged. */
static void take_refusal(struct job *job, struct npamp_http *http, struct npamp_span body)
{
	if (http->status < 300)
		refuse_request(job->assoc, job_detach(job), NPAMP_E_NOT_DELIVERED,
			       "no WebSocket to the server: it answered %u (%s)", http->status,
			       cause_name(CAUSE_UPGRADE));
	else
		tunnel_pass_on(job, http, body);
}

static void dial(struct caller *caller, const struct npamp_message *handshake)
{
	struct relay *old = relay_of(caller);
	struct buffer target = {};

	if (old) {
		old->ws.ops->broken(&old->ws, "a handshake has replaced the WebSocket");
		caller_remove_job(caller, caller->websocket);
	}
	caller->websocket = caller_add_job(caller, NULL);
	caller->closing = true;
	add_target(&target, handshake ? handshake->http->target : span_of(NULL, 0));
	dial_begin(caller->websocket, buffer_span(&target), handshake);
	if (handshake)
		caller->websocket->answer = take_refusal;
	buffer_release(&target);
}

static void take_question(struct caller *caller, const struct npamp_message *msg)
{
	const struct npamp_message *request = tunnel_open(msg);

	if (!request)
		refuse_message(&caller->assoc, msg, NPAMP_R_MESSAGE, NPAMP_E_ENVELOPE_MALFORMED,
			       "a gateway's request must hold an HTTP request");
	else if (!fetch_admits(&caller->assoc, request))
		return;
	else if (is_handshake(request->http))
		dial(caller, request);
	else
		things_fetch(caller, request);
}

/* The exchanges of a relay have its own data, so a job is found by its exchange. */
static struct job *find_asked(struct caller *caller, __s64 exchange)
{
	struct job *job;

	TAILQ_FOREACH(job, &caller->jobs, entry)
		if (exchange && job->exchange == exchange)
			break;
	return job;
}

static void lmos_take(struct caller *caller, const struct npamp_message *msg)
{
	struct job *asked = find_asked(caller, msg->exchange);

	if (asked) {
		caller_remove_job(caller, asked);
		return;
	}
	if (is_tunnelled(msg)) {
		take_question(caller, msg);
		return;
	}
	if (!caller->closing && (msg->kind == NPAMP_REQUEST || msg->kind == NPAMP_NOTIFY))
		dial(caller, NULL);
	if (relay_of(caller))
		relay_of(caller)->ops->take(relay_of(caller), msg);
	else if (msg->kind == NPAMP_REQUEST)
		refuse_unstarted(&caller->assoc, msg->exchange, "the WebSocket has closed");
}

/* The server may have something to say to a native caller that only listens. */
static void lmos_silent(struct caller *caller)
{
	if (!caller->closing && task_due(&caller->task, caller->accepted_at + SILENCE_MS))
		dial(caller, NULL);
}

const struct mapping lmos_mapping = {
	.class = NPAMP_CLASS_LMOS,
	.subprotocol = "lmosprotocol",
	.load = things_load,
	.request = things_request,
	.take = lmos_take,
	.silent = lmos_silent,
	.relay = lmos_relay,
	.wrap = lmos_wrap,
	.unwrap = lmos_unwrap,
};
