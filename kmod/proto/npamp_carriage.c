// SPDX-License-Identifier: GPL-2.0 OR MIT

#include "proto/npamp_carriage.h"
#include "proto/npamp_frame.h"
#include "proto/npamp_http.h"
#include "proto/npamp_limits.h"
#include "proto/npamp_text.h"
#include "proto/npamp_wire.h"

/* The content type of a message that names none. */
u8 npamp_carriage_content(struct npamp_carriage carriage)
{
	return carriage.class == NPAMP_CARRIAGE_HTTP ? NPAMP_CONTENT_CBOR : NPAMP_CONTENT_JSON;
}

static inline bool content_is_allowed(struct npamp_carriage carriage, const struct npamp_msg *msg)
{
	u8 allowed = carriage.class == NPAMP_CARRIAGE_HTTP ? BIT(NPAMP_CONTENT_CBOR) :
		     npamp_mapping_of(carriage.mapping)->contents;

	if (msg->content < NPAMP_CONTENT_MEDIA)
		return (allowed & BIT(msg->content)) && !msg->media_len;
	return msg->content == NPAMP_CONTENT_MEDIA && (allowed & BIT(NPAMP_CONTENT_MEDIA)) &&
	       npamp_text_is_media_type((struct npamp_span){ msg->media, msg->media_len });
}

/* The id and the label may be added later, and the newest generation has the longest head. */
static noinline_for_stack u32 longest_head(const struct npamp_msg *msg, bool stream)
{
	struct npamp_msg framed = *msg;

	if (!msg->id_len && msg->kind == NPAMP_REQUEST)
		framed.id_len = NPAMP_MADE_ID_LEN;
	framed.effect = NPAMP_EFFECT_DESTRUCTIVE;
	framed.has_control = stream && msg->kind >= NPAMP_EVENT;
	return npamp_wire_head_len(&framed, npamp_generations);
}

static inline u32 frame_room(void)
{
	return READ_ONCE(npamp_limits.max_frame) - NPAMP_FRAME_OVERHEAD;
}

/* A payload of this length fits a frame, whatever its head. */
u32 npamp_carriage_sure_fit(void)
{
	return frame_room() - NPAMP_WIRE_HEAD_MAX;
}

/* A local message must fit the wire too, so that a program works the same near and far. */
static __always_inline int check_fits_wire(struct npamp_carriage carriage,
					   const struct npamp_msg *msg)
{
	bool stream = npamp_carriage_is_stream(carriage);

	if (msg->payload_len > npamp_carriage_sure_fit() &&
	    msg->payload_len + longest_head(msg, stream) > frame_room())
		return NPAMP_R_TOO_LARGE;
	if (msg->error)
		return msg->payload_len > U8_MAX ? NPAMP_R_RECORD_FIELD : 0;
	return npamp_wire_is_ambiguous(msg, stream) ? NPAMP_R_AMBIGUOUS : 0;
}

/* A method that is @known to the mapping need not be checked for UTF-8. */
static __always_inline int check_common(struct npamp_carriage carriage, struct npamp_msg *msg,
					bool known)
{
	struct npamp_span scope = { msg->scope, msg->scope_len };

	if (!msg->content || msg->error)
		msg->content = msg->error ? NPAMP_CONTENT_CBOR : npamp_carriage_content(carriage);
	if (msg->error ? msg->media_len : !content_is_allowed(carriage, msg))
		return NPAMP_R_CONTENT_TYPE;
	if ((!known && !npamp_text_is_utf8(npamp_msg_method(msg))) ||
	    (scope.len && !npamp_text_is_utf8(scope)))
		return NPAMP_R_TEXT;
	return msg->from_wire ? 0 : check_fits_wire(carriage, msg);
}

static bool looks_like_routing_key(const struct npamp_msg *msg)
{
	const u8 *space = memchr(msg->method, ' ', msg->method_len - 1);

	return space && space != msg->method && space[1] == '/';
}

static noinline_for_stack int open_http(struct npamp_msg *msg, struct npamp_carriage *carriage,
					struct npamp_work *work)
{
	static const struct npamp_span head = NPAMP_SPAN("HEAD");
	struct npamp_http http;
	int reason = npamp_http_read(msg, &http);

	carriage->answers_head = npamp_span_equal(http.method, head);
	work->method = http.method;
	work->has_body = http.body.len;
	http.target = npamp_span_before_query(http.target);
	msg->target = http.target.data;
	msg->target_len = http.target.len;
	return reason;
}

/* Look up the method of @work, and note the target if @msg names one in its scope. */
int npamp_carriage_find_work(struct npamp_carriage carriage, struct npamp_work *work,
			     struct npamp_msg *msg)
{
	work->op = npamp_operation_find(npamp_mapping_of(carriage.mapping), work->method.data,
					work->method.len);
	if (!npamp_carriage_is_checked(carriage))
		return 0;
	/* A service may trim a method or fold it beyond ASCII, and so find one that is denied. */
	if (!work->op)
		return npamp_text_is_visible(work->method) ? 0 : NPAMP_R_METHOD;
	if (work->op->reach == NPAMP_REACH_ONE) {
		msg->target = msg->scope;
		msg->target_len = msg->scope_len;
	}
	return 0;
}

/* Check a request or a notification, and decide how it is carried. */
int npamp_carriage_open(enum npamp_class class, struct npamp_msg *msg,
			struct npamp_carriage *carriage, struct npamp_work *work)
{
	const struct npamp_mapping *mapping = npamp_mapping_of(class);
	bool http = mapping->carriage == NPAMP_CARRIAGE_HTTP;
	int reason;

	*carriage = (struct npamp_carriage){ .mapping = class, .class = mapping->carriage };
	*work = (struct npamp_work){ .method = npamp_msg_method(msg) };

	if (msg->method_len) {
		if (http && !looks_like_routing_key(msg))
			return NPAMP_R_METHOD;
	} else if (mapping->session_method && msg->kind == NPAMP_REQUEST) {
		carriage->class = NPAMP_CARRIAGE_STREAM;
		carriage->session = true;
		http = false;
	} else if (mapping->session_method || (mapping->flags & NPAMP_MAPPING_CHECKED) ||
		   mapping->carriage == NPAMP_CARRIAGE_JSONRPC) {
		return NPAMP_R_METHOD;
	}
	if (http)
		return check_common(*carriage, msg, false) ?: open_http(msg, carriage, work) ?:
		       npamp_carriage_find_work(*carriage, work, msg);
	reason = npamp_carriage_find_work(*carriage, work, msg);
	return check_common(*carriage, msg, work->op) ?: reason;
}

static bool can_be_head(struct npamp_carriage carriage, const struct npamp_http *http)
{
	return !http->body.data && !http->zero_length && !carriage.answers_head &&
	       http->status != 204 && http->status != 304;
}

/*
 * On the wire a head looks like a complete response with no body, and other implementations
 * set "final" on neither.  So it takes a sign in its headers, or the label that we give ours.
 */
static void recognize_head(struct npamp_msg *msg, const struct npamp_http *http)
{
	if ((msg->envelope_flags & NPAMP_ENVELOPE_FINAL) || !(http->announces_body || msg->label))
		return;
	msg->flags |= NPAMP_F_MORE;
	if (msg->label == NPAMP_EFFECT_READ_ONLY && !msg->scope_len)
		msg->label = NPAMP_EFFECT_NONE;
}

static noinline_for_stack int follow_http(struct npamp_carriage carriage, struct npamp_msg *msg)
{
	struct npamp_http http;
	int reason;

	if (msg->method_len)
		return NPAMP_R_METHOD;
	/* CC-HTTP, section 6.1: a 4xx or 5xx is a response. */
	if (msg->kind == NPAMP_ERROR)
		return msg->error ? 0 : NPAMP_R_WRONG_KIND;
	if (msg->kind == NPAMP_END && !msg->payload_len && !msg->from_wire)
		return 0;

	reason = npamp_http_read(msg, &http);
	if (reason || msg->kind != NPAMP_RESPONSE)
		return reason;
	if (!can_be_head(carriage, &http))
		return msg->flags & NPAMP_F_MORE ? NPAMP_R_HTTP_MISMATCH : 0;
	if (msg->from_wire)
		recognize_head(msg, &http);
	return 0;
}

static int follow_checked_stream(struct npamp_carriage carriage, bool from_requester,
				 struct npamp_msg *msg)
{
	const struct npamp_operation *op;
	int reason;

	op = npamp_operation_find(npamp_mapping_of(carriage.mapping), msg->method, msg->method_len);
	reason = check_common(carriage, msg, op);
	if (reason)
		return reason;
	if (!op)
		return !msg->method_len && msg->payload_len && !msg->error ? NPAMP_R_METHOD : 0;
	/* Replies pass no safety check, so none may pose as a request. */
	return op->pattern == NPAMP_PATTERN_REPLY || op->pattern == NPAMP_PATTERN_ERROR ||
	       from_requester || msg->kind == NPAMP_RESUME ? 0 : NPAMP_R_METHOD;
}

/* Check any later message of an exchange, except a cancel. */
int npamp_carriage_follow(struct npamp_carriage carriage, bool from_requester,
			  struct npamp_msg *msg)
{
	bool stream = npamp_carriage_is_stream(carriage);

	if (from_requester && msg->kind != NPAMP_ERROR && (!stream || msg->kind == NPAMP_RESPONSE))
		return NPAMP_R_WRONG_KIND;
	/* A requester's error passes no safety check either, so it carries nothing. */
	if (from_requester && msg->kind == NPAMP_ERROR &&
	    (!msg->error || (msg->payload_len && !msg->from_wire)))
		return NPAMP_R_WRONG_KIND;
	if ((!stream && (msg->event_id || (msg->flags & NPAMP_F_RESUMABLE))) ||
	    (carriage.class != NPAMP_CARRIAGE_HTTP && (msg->flags & NPAMP_F_MORE)))
		return NPAMP_R_RECORD_FIELD;
	/* CC-JSONRPC, section 4: a request has exactly one reply. */
	if (carriage.class == NPAMP_CARRIAGE_JSONRPC && msg->kind >= NPAMP_EVENT)
		return NPAMP_R_WRONG_KIND;

	if (stream && npamp_carriage_is_checked(carriage))
		return follow_checked_stream(carriage, from_requester, msg);
	return check_common(carriage, msg, false) ?:
	       (carriage.class == NPAMP_CARRIAGE_HTTP ? follow_http(carriage, msg) : 0);
}

/* The record's method is compared with the object's, so only the body can change the floor. */
static noinline_for_stack bool opens_same_work(struct npamp_carriage carriage,
					       const struct npamp_work *work, struct npamp_msg *msg)
{
	struct npamp_work own;

	return !open_http(msg, &carriage, &own) && own.has_body == work->has_body;
}

/*
 * Repeat the checks that go by the payload, for a local message whose head is that of one which
 * has passed.  @work is that one's if it was a request or a notification, and otherwise NULL.
 */
bool npamp_carriage_takes_payload(struct npamp_carriage carriage, const struct npamp_work *work,
				  struct npamp_msg *msg)
{
	if (npamp_carriage_is_stream(carriage))
		return !npamp_wire_is_ambiguous(msg, true);
	if (npamp_wire_is_ambiguous(msg, false))
		return false;
	if (carriage.class != NPAMP_CARRIAGE_HTTP)
		return true;
	return work ? opens_same_work(carriage, work, msg) : !follow_http(carriage, msg);
}
