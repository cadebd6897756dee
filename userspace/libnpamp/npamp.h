/* SPDX-License-Identifier: MIT */
/*
 * libnpamp: the messages of agent protocols over AF_NPAMP.
 *
 * A function that can fail returns a negative errno or NULL, and describes the
 * failure in its struct npamp_failure, which may be NULL.  The library starts
 * no thread, keeps no global state and prints nothing.  One thread at a time
 * may use a connection.
 *
 * A structure that ends in @reserved keeps its size while it gains members, and
 * zero is the default of each.  So zero a structure before filling it in, as an
 * initializer does.  A library that is too old for a member refuses it.
 */
#ifndef NPAMP_H
#define NPAMP_H

#include <linux/npamp.h>
#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Octets that belong to someone else, with no NUL after them. */
struct npamp_span {
	const char *ptr;
	size_t len;
};

static inline struct npamp_span npamp_str(const char *text)
{
	struct npamp_span span = { text, text ? strlen(text) : 0 };

	return span;
}

static inline bool npamp_span_is(struct npamp_span span, const char *text)
{
	return span.len == strlen(text) && (!span.len || !memcmp(span.ptr, text, span.len));
}

/* Words */

/**
 * struct npamp_failure - why something did not happen
 * @sys_errno: a positive errno
 * @reason: enum npamp_reason, if the kernel gave one
 * @error: enum npamp_error, if the failure is a transport error
 * @retry_safe: the request is known to have caused no work
 * @text: the error's name, the cause and the remedy, in printable ASCII
 * @retry_after_ms: with NPAMP_R_RATE, the time until the budget has room
 * @reserved: 0
 */
struct npamp_failure {
	int sys_errno;
	__u16 reason;
	__u8 error;
	bool retry_safe;
	char text[504];
	__u32 retry_after_ms;
	__u32 reserved[7];
};

/* Each returns a constant string, "unknown" for a number that it lacks. */
const char *npamp_reason_name(unsigned int reason);	/* "ceiling" */
const char *npamp_reason_text(unsigned int reason);	/* cause and remedy */
const char *npamp_error_name(unsigned int error);	/* "SafetyPolicy" */
const char *npamp_effect_name(unsigned int effect);	/* "read_only" */
const char *npamp_class_name(unsigned int carriage);	/* "opaque" */

/* The reverse, in any letter case and with "-" for "_"; or -EINVAL. */
int npamp_effect_parse(const char *name);
int npamp_class_parse(const char *name);

/* Addresses: "@name", "npamp://host:port" or "npamp://[IPv6]:port" */

#define NPAMP_ADDRESS_SIZE	96

/*
 * A host name is looked up, which may block.  Returns how many of its addresses
 * have been put in @addrs, which has room for @room.
 */
int npamp_address_list(struct sockaddr_npamp *addrs, size_t room, const char *text,
		       struct npamp_failure *why);
/* The first of those; returns 0. */
int npamp_address_parse(struct sockaddr_npamp *addr, const char *text,
			struct npamp_failure *why);
/* Returns @text, which is empty for an end that is not bound. */
char *npamp_address_format(const struct sockaddr_npamp *addr,
			   char text[NPAMP_ADDRESS_SIZE]);

/* HTTP carriage */

/* @selected repeats the field in the passthrough block. */
struct npamp_field {
	struct npamp_span name;
	struct npamp_span value;
	bool selected;
};

/**
 * struct npamp_http - an HTTP message, without its body
 * @method: of a request; "POST" if empty
 * @target: of a request, in origin form; on NLIP, "/nlip" if empty
 * @authority: of a request, if it names one
 * @scheme: likewise
 * @well_known: the passthrough block's suffix of a /.well-known/ target
 * @status: of a response; 200 if 0
 * @reason: its reason phrase, if any
 * @headers: in order; names are sent in lower case
 * @header_count: how many
 * @trailers: of an end.  A response that has some is sent as a stream.
 * @trailer_count: how many
 * @location: received: the passthrough block's redirect.  It is made from the
 *	status and the location header, and never followed.
 * @preserve_method: received: that redirect keeps the method and the body
 * @reserved: 0
 */
struct npamp_http {
	struct npamp_span method, target, authority, scheme, well_known;
	unsigned int status;
	struct npamp_span reason;
	const struct npamp_field *headers;
	size_t header_count;
	const struct npamp_field *trailers;
	size_t trailer_count;
	struct npamp_span location;
	bool preserve_method;
	__u64 reserved[4];
};

/* Catalogs: a service's targets, each with its effect */

struct npamp_catalog;

/* Returns an empty catalog, or NULL if there is no memory. */
struct npamp_catalog *npamp_catalog_new(void);
void npamp_catalog_free(struct npamp_catalog *catalog);
/* A name has 1 to 255 octets.  If it is there already, the greater effect stays. */
int npamp_catalog_add(struct npamp_catalog *catalog, enum npamp_target_kind kind,
		      struct npamp_span name, enum npamp_effect effect,
		      struct npamp_failure *why);
/* NPAMP_EFFECT_NONE if @catalog is NULL or lacks the target. */
enum npamp_effect npamp_catalog_effect(const struct npamp_catalog *catalog,
				       enum npamp_target_kind kind, struct npamp_span name);
/* The targets in the order of their adding: pass NULL, then the last one. */
const struct npamp_target *npamp_catalog_next(const struct npamp_catalog *catalog,
					      const struct npamp_target *after);

/* LMOS */

#define NPAMP_LMOS_MAX_DEPTH	256	/* of a message or a Thing Description */
#define NPAMP_LMOS_MAX_MEMBERS	64	/* of the message itself */

/* What a messageType asks for. */
enum npamp_lmos_pattern {
	NPAMP_LMOS_UNKNOWN,	/* carried like a single request or a reply */
	NPAMP_LMOS_SINGLE,	/* one reply */
	NPAMP_LMOS_ACTION,	/* statuses, until one is completed or failed */
	NPAMP_LMOS_SUBSCRIBE,	/* events, until it is unsubscribed */
	NPAMP_LMOS_UNSUBSCRIBE,	/* a response, which may be empty */
	NPAMP_LMOS_REPLY,	/* nothing: it is an answer or a notification */
	NPAMP_LMOS_ERROR,	/* the same */
};

/**
 * struct npamp_lmos - the members of an LMOS message that the carriage reads
 * @body: the message that they were read from
 * @type: messageType
 * @thing: thingID, in either spelling like the next two
 * @message_id: messageID
 * @correlation_id: correlationID
 * @name: the action, event or property
 * @status: of an action
 * @pattern: enum npamp_lmos_pattern
 * @content: NPAMP_CONTENT_JSON or NPAMP_CONTENT_CBOR
 * @capital_id: it spells messageID, not messageId
 * @name_key: the member that holds @name, or NULL
 * @type_entry: private
 * @storage: private
 * @method: the envelope's: @type, or the operation of a Web Thing Protocol request
 * @operation: the canonical name of @method, such as "readProperty"; or NULL
 * @action_id: the actionID of a Web Thing's queryaction or cancelaction
 * @about: private
 * @web_thing: it is a message of the W3C Web Thing Protocol
 * @reserved: 0
 *
 * Each span is empty unless its member is a string.
 */
struct npamp_lmos {
	struct npamp_span body, type, thing, message_id, correlation_id, name, status;
	__u8 pattern;
	__u8 content;
	bool capital_id;
	const char *name_key;
	const void *type_entry;
	void *storage;
	struct npamp_span method;
	const char *operation;
	struct npamp_span action_id;
	const void *about;
	bool web_thing;
	__u64 reserved[4];
};

/*
 * Checks a whole message.  NPAMP_CONTENT_DEFAULT takes JSON or CBOR.  After
 * success, @lmos points into @body and must be released.
 */
int npamp_lmos_parse(struct npamp_lmos *lmos, struct npamp_span body,
		     enum npamp_content content, struct npamp_failure *why);
void npamp_lmos_release(struct npamp_lmos *lmos);
/* A copy that outlives the message, and has no @body.  The caller frees it. */
struct npamp_lmos *npamp_lmos_copy(const struct npamp_lmos *lmos);

/*
 * Makes a message of @type that answers @request, in its encoding and dialect,
 * with a new messageID and the other members that @type requires.  @status may
 * be NULL.  Unless @key is NULL, @value, which is already in that encoding,
 * becomes that member.  The caller frees reply->ptr.
 */
int npamp_lmos_reply(struct npamp_span *reply, const struct npamp_lmos *request,
		     const char *type, const char *status, const char *key,
		     struct npamp_span value);

/*
 * Likewise makes the error that tells the sender of @request about @failure.
 * @status is an HTTP status, @type a URI reference and @title a short summary.
 * For a message that could not be read, @request needs only its @content.
 */
int npamp_lmos_error(struct npamp_span *reply, const struct npamp_lmos *request,
		     unsigned int status, const char *type, const char *title,
		     const struct npamp_failure *failure);

/*
 * The type of the request that stops the answers to @request, for
 * npamp_lmos_reply(); or NULL if there is none.
 */
const char *npamp_lmos_opposite(const struct npamp_lmos *request);

/*
 * A set of Thing Descriptions.  @json is one, or a list of them.  The first call
 * with *@things NULL makes the set.
 */
struct npamp_things;
int npamp_things_add(struct npamp_things **things, struct npamp_span json,
		     struct npamp_failure *why);
void npamp_things_free(struct npamp_things *things);
/* Their actions, properties and events.  It belongs to @things, and grows with it. */
const struct npamp_catalog *npamp_things_catalog(const struct npamp_things *things);

/* The label that the mapping gives a message.  @things may be NULL. */
enum npamp_effect npamp_lmos_effect(const struct npamp_lmos *lmos,
				    const struct npamp_things *things);

/* JSON-RPC and MCP */

#define NPAMP_JSONRPC_MAX_ID	1024	/* octets */

/**
 * struct npamp_jsonrpc - the members of a JSON-RPC message that the carriage reads
 * @body: the message that they were read from
 * @id: as JSON, in one spelling for each value, so that 1.0 reads as 1.  It is empty
 *	in a notification, and null in an error that has none.
 * @method: of a request or a notification
 * @tool: MCP: the name in a tools/call
 * @cancels: MCP: the id that a notifications/cancelled names, spelled like @id
 * @kind: NPAMP_REQUEST, NPAMP_NOTIFY, NPAMP_RESPONSE or NPAMP_ERROR
 * @gives_roots: MCP: the inputResponses in its params hold a client's roots
 * @checked: private
 * @code: of an error
 * @root: the whole message, for a program that has yyjson.  Numbers are raw tokens.
 * @storage: private
 * @reserved: 0
 */
struct npamp_jsonrpc {
	struct npamp_span body, id, method, tool, cancels;
	__u8 kind;
	bool gives_roots;
	__u8 checked;
	int code;
	struct yyjson_val *root;
	void *storage;
	__u64 reserved[4];
};

/*
 * Checks a whole message of @mapping, NPAMP_CLASS_JSONRPC or NPAMP_CLASS_MCP.  @rpc must
 * be released even after a failure, when it has whichever members could be read.
 */
int npamp_jsonrpc_parse(struct npamp_jsonrpc *rpc, struct npamp_span body,
			enum npamp_class mapping, struct npamp_failure *why);
void npamp_jsonrpc_release(struct npamp_jsonrpc *rpc);

/*
 * Makes the error that tells a program why its request @id has failed below JSON-RPC.
 * It is not for an association, which has NPAMP_FAILED.  The caller frees reply->ptr.
 */
int npamp_jsonrpc_error(struct npamp_span *reply, struct npamp_span id, int code,
			const struct npamp_failure *failure);

/* Adds the tools in @list, a response to tools/list, with the effects of their annotations. */
int npamp_catalog_add_tools(struct npamp_catalog *catalog, const struct npamp_jsonrpc *list,
			    struct npamp_failure *why);

/* Messages */

/* Kinds beside those of enum npamp_kind. */
enum {
	NPAMP_FAILED = 64,	/* a failure below the protocol; see failure */
	NPAMP_DONE,		/* received: an exchange that has data is over.
				 * Sent: end it as its state asks; an answer that
				 * is still owed becomes NotDelivered.
				 */
	NPAMP_DRAINED,		/* received: npamp_congested() is false again */
};

/* What a request asks of the end that receives it, whatever its mapping. */
enum npamp_asks {
	NPAMP_ASKS_UNKNOWN,	/* the mapping does not say */
	NPAMP_ASKS_REPLY,	/* one answer */
	NPAMP_ASKS_STATUSES,	/* answers, until one is the last */
	NPAMP_ASKS_EVENTS,	/* events, until it is stopped */
	NPAMP_ASKS_STOP,	/* that such events stop; NPAMP_DONE answers it */
};

/**
 * struct npamp_message - what is sent and received; zero is every default
 * @kind: enum npamp_kind, or one of the above.  NPAMP_ERROR is always the
 *	protocol's own error.  Sent as 0, it is a request without @exchange and
 *	a response with it, and on LMOS whatever the mapping says.
 * @content: enum npamp_content
 * @label: enum npamp_effect, as claimed.  Sent as 0, the mapping chooses.
 * @effect: received: the effect to act on, or 0 if the message causes no work
 * @error: sent with NPAMP_FAILED: enum npamp_error; NotDelivered if 0
 * @unlabelled: sent: claim no effect, which counts as destructive
 * @session: the exchange is an NLIP session; on a request, open one
 * @more: an HTTP response whose body follows as events.  With @compose, an
 *	answer that is not the last.
 * @resumable: an event on stream carriage that is kept for npamp_resume(),
 *	like all after it
 * @cancelled: received: an end that acknowledges npamp_cancel(), or an
 *	NPAMP_CANCEL that follows from a message which this end has been shown,
 *	such as an unsubscribe
 * @outcome: received: the one outcome of a request that this end sent
 * @last: received: nothing more comes for this exchange
 * @exchange: as npamp_send() returned it, or as it came with the request
 * @data: the caller's own; given with a request or a notification, or by
 *	npamp_set_data(), and returned with every message that concerns it
 * @event_id: of an event or an end on stream carriage; sent as 0, the next
 * @timeout_ns: sent with a request: the time until it fails, or 0 for ever
 * @id: the correlation id; a request without one is given one
 * @method: on HTTP carriage and LMOS, the library fills it in
 * @scope: the label's scope.  Sent empty, it is the message's target, if any.
 * @media: on opaque carriage, a media type such as "image/png", in the place of
 *	@content.  Each piece of a reply has it.
 * @body: the message itself; on HTTP carriage, the body or a piece of it
 * @http: the rest of an HTTP request, response or end.  Sent as NULL, it has
 *	the defaults, and on NLIP a content-type header that matches @content.
 * @lmos: the members of an LMOS @body.  Sent, it may be what was received or
 *	parsed for that very @body, which is then not read again.
 * @failure: received with NPAMP_FAILED and NPAMP_CANCEL
 * @jsonrpc: like @lmos, for JSON-RPC and MCP
 * @target: received: what the message acts on, as the library has read it: the
 *	name of an action, property, event or tool, or an HTTP path
 * @target_kind: received: enum npamp_target_kind, or 0 for a path or no target
 * @asks: received with a request: enum npamp_asks
 * @duplex: received with a request: its sender may follow it with events
 * @retry_safe: sent with NPAMP_FAILED: the request has caused no work
 * @compose: sent: @body is a bare value, or nothing, and the mapping makes the
 *	message around it.  With @exchange that is the answer, or with NPAMP_ERROR
 *	an error that has @body as its text; on LMOS its status is 500, unless @http
 *	has 400 to blame the caller.  Without, it is a message of @method
 *	on @target, and on LMOS @lmos may give its thing and dialect.  The library
 *	does not read the value.  A mapping that has no messages of its own sends
 *	@body as it is.
 * @failed: received: an answer that says, in the protocol's own way, that the work failed
 * @reserved: 0
 */
struct npamp_message {
	__u8 kind, content, label, effect, error;
	bool unlabelled, session, more, resumable, cancelled, outcome, last;
	__s64 exchange;
	void *data;
	__u64 event_id;
	__u64 timeout_ns;
	struct npamp_span id, method, scope, media, body;
	const struct npamp_http *http;
	const struct npamp_lmos *lmos;
	const struct npamp_failure *failure;
	const struct npamp_jsonrpc *jsonrpc;
	struct npamp_span target;
	__u8 target_kind, asks;
	bool duplex, retry_safe, compose, failed;
	__u64 reserved[6];
};

/* The id of a request from one gateway to another; see npamp_options.gateway. */
#define NPAMP_GATEWAY_ID	"npamp-gateway"

/* Connections */

/**
 * struct npamp_options - how a connection is made
 * @protocol: the name of the agreement that it carries
 * @things: Thing Descriptions, which must outlive the connection; or NULL
 * @replay_size: octets of resumable events that it keeps; 4 MiB if 0
 * @max_effect: the ceiling for what it receives; non_idempotent_write if 0
 * @gateway: show requests whose id is NPAMP_GATEWAY_ID.  Otherwise the library
 *	answers them with MethodUnsupported.
 * @catalog: what this end offers, which must outlive the connection; or NULL.
 *	It is published, and received messages are checked against it.  Without
 *	it, npamp_listen() and npamp_adopt() publish the catalog of @things.
 * @reserved: 0
 */
struct npamp_options {
	const char *protocol;
	const struct npamp_things *things;
	size_t replay_size;
	enum npamp_effect max_effect;
	bool gateway;
	const struct npamp_catalog *catalog;
	__u64 reserved[8];
};

struct npamp_conn;

/*
 * Neither waits for the other end.  A full backlog and an empty one are EAGAIN.
 * npamp_connect() tries each address of a host name; npamp_listen() takes the first.
 * A remote connection that fails later fails its requests, then npamp_next().
 */
struct npamp_conn *npamp_connect(const char *address, const struct npamp_options *options,
				 struct npamp_failure *why);
struct npamp_conn *npamp_accept(int listener, const struct npamp_options *options,
				struct npamp_failure *why);
/* Returns a non-blocking socket, which is readable when a client waits. */
int npamp_listen(const char *address, const struct npamp_options *options,
		 struct npamp_failure *why);
/* Takes over a connected socket that has not been used, if it succeeds. */
struct npamp_conn *npamp_adopt(int fd, const struct npamp_options *options,
			       struct npamp_failure *why);
/* Sends what it can without waiting.  Open exchanges fail at the other end. */
void npamp_close(struct npamp_conn *conn);

/* For socket options such as SO_PEERCRED and NPAMP_DRAIN. */
int npamp_fd(const struct npamp_conn *conn);
/* The enum npamp_class of an agreement, or an error. */
int npamp_carriage(const char *protocol, struct npamp_failure *why);

/* Replaces the catalog of @listener, and so of its connections that have none of their own. */
int npamp_publish(int listener, const struct npamp_catalog *catalog, struct npamp_failure *why);
/* Replaces options.catalog on one connection, and publishes it there in the listener's place. */
int npamp_set_catalog(struct npamp_conn *conn, const struct npamp_catalog *catalog,
		      struct npamp_failure *why);

/*
 * Gives the part of the other end's catalog that this end may use, or NULL if it
 * has published none.  It is valid until the next npamp_discover(), npamp_send()
 * or npamp_next().  The first call toward another host waits: up to 2 s for the
 * connection, and for the answer up to 1 s of silence and 5 s in all.
 */
int npamp_discover(struct npamp_conn *conn, const struct npamp_catalog **catalog,
		   struct npamp_failure *why);
/*
 * The same for an event loop: in place of waiting it gives -EAGAIN, and the connection
 * is congested until the answer has come or is given up.  Ask again after NPAMP_DRAINED.
 */
int npamp_try_discover(struct npamp_conn *conn, const struct npamp_catalog **catalog,
		       struct npamp_failure *why);

/* Who is at the other end: a process's uid, pid and cgroup, or another host's name. */
int npamp_caller(const struct npamp_conn *conn, struct npamp_caller_info *caller,
		 struct npamp_failure *why);

/*
 * Adds the application's refusal of @msg to the operator's history, with its kind,
 * label, effect, method and target.  @msg is NULL for a refused connection.  @flags
 * is 0 for what the other end sent, and NPAMP_REPORT_OWN for what this end was
 * asked to send.  The library reports its own refusals.
 */
int npamp_report(const struct npamp_conn *conn, const struct npamp_message *msg,
		 enum npamp_reason reason, unsigned int flags);

/* Whether @body is a whole answer in the connection's mapping, and needs no composing. */
bool npamp_is_answer(const struct npamp_conn *conn, struct npamp_span body);

/*
 * Queues a message, and returns its exchange, or 0 for a notification.  After
 * an error nothing of it is sent.  After success, a request has exactly one
 * outcome from npamp_next(), whoever refuses it.  It never waits.
 */
__s64 npamp_send(struct npamp_conn *conn, const struct npamp_message *msg,
		 struct npamp_failure *why);

/*
 * Sends what is queued and gives the next message, which is valid until the
 * next call of this function.  Returns 1; 0 once the other end has finished
 * and no exchange is open; -EAGAIN after @timeout_ms, where -1 is for ever;
 * -EINTR; or the error that broke the connection, after failing its exchanges.
 */
int npamp_next(struct npamp_conn *conn, const struct npamp_message **msg,
	       int timeout_ms, struct npamp_failure *why);

/*
 * For an event loop: call npamp_next() when @pfd is ready, or after the time
 * returned, in milliseconds or -1.  Ask again after any use of the connection.
 * pfd->fd is -1 when there is nothing to watch.
 */
int npamp_pollfd(const struct npamp_conn *conn, struct pollfd *pfd);

/*
 * Hands all output to the kernel.  Returns 0, -EAGAIN, -EINTR or an error.  While
 * it waits, it keeps the answers that arrive for npamp_next(), since the other end
 * may read no more until they are taken.  With 64 MiB of them it gives -ENOBUFS.
 */
int npamp_flush(struct npamp_conn *conn, int timeout_ms, struct npamp_failure *why);

/* The other end is not keeping up: stop producing until NPAMP_DRAINED. */
bool npamp_congested(const struct npamp_conn *conn);
/* While it is paused, npamp_next() sends but does not read. */
void npamp_pause(struct npamp_conn *conn, bool paused);
/*
 * Frees the room that a large message took, and the exchanges that are over and have nothing to
 * report, which otherwise take a call of npamp_next().  The latest message becomes invalid.
 */
void npamp_trim(struct npamp_conn *conn);

/* False once this end has sent its ending, or the exchange has been given up. */
bool npamp_may_send(const struct npamp_conn *conn, __s64 exchange);

/* An exchange that has data ends with a message that has last set. */
int npamp_set_data(struct npamp_conn *conn, __s64 exchange, void *data);

/* Stops the stream that this end receives.  Its ending still arrives. */
void npamp_cancel(struct npamp_conn *conn, __s64 exchange);

/*
 * Has the stream that this end receives replayed from the event after @cursor.
 * If its outcome has been received, it has another.  After an error the stream
 * is as it was; after -EAGAIN, try again on NPAMP_DRAINED.
 */
int npamp_resume(struct npamp_conn *conn, __s64 exchange, __u64 cursor,
		 struct npamp_failure *why);

#ifdef __cplusplus
}
#endif

#endif /* NPAMP_H */
