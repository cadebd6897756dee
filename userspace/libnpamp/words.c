// SPDX-License-Identifier: MIT
/* The uAPI's numbers in words, and failures built from them. */
#include <assert.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "mapping.h"
#include "span.h"
#include "words.h"

struct words {
	const char *name;
	int sys_errno;
	const char *text;	/* the cause, then the remedy */
};

static const struct words reasons[] = {
	[NPAMP_R_NONE] = { "none", EIO, "no reason was given" },
	[NPAMP_R_RECORD_LENGTH] = { "record_length", EINVAL,
		"the record's lengths disagree, or it is cut short; send whole records, each at a multiple of 8 octets"
	},
	[NPAMP_R_RECORD_RESERVED] = { "record_reserved", EINVAL,
		"the record has an unknown flag, or a reserved field is set; zero the header before filling it in"
	},
	[NPAMP_R_RECORD_KIND] = { "record_kind", EINVAL,
		"the record's kind is unknown; use one of enum npamp_kind"
	},
	[NPAMP_R_RECORD_FIELD] = { "record_field", EINVAL,
		"the record has a field that this message cannot have; leave it zero"
	},
	[NPAMP_R_EMPTY] = { "empty", EINVAL,
		"a plain socket cannot send an empty message; use record mode"
	},
	[NPAMP_R_TOO_LARGE] = { "too_large", EMSGSIZE,
		"the message is over the frame limit (16 MiB, or net.npamp.max_frame); send it as a stream of smaller events"
	},
	[NPAMP_R_BUFFER_SMALL] = { "buffer_small", EMSGSIZE,
		"the next message is larger than the receive buffer; MSG_PEEK | MSG_TRUNC gives its size"
	},
	[NPAMP_R_CALL_FLAGS] = { "call_flags", EOPNOTSUPP,
		"this call or flag would cut or join messages; use send and recv without it"
	},
	[NPAMP_R_NO_AGREEMENT] = { "no_agreement", ENOPROTOOPT,
		"there is no agreement for this protocol; as root, run: npampctl agreement add NAME --id ID"
	},
	[NPAMP_R_TYPE_UNCHECKED] = { "type_unchecked", EPROTO,
		"this protocol's receiver must compare each record with its message; do so and set NPAMP_PROTOCOL_CHECKS(), or use libnpamp"
	},
	[NPAMP_R_TEXT] = { "text", EBADMSG,
		"the method or the scope is not UTF-8; encode it so"
	},
	[NPAMP_R_CONTENT_TYPE] = { "content_type", EMEDIUMTYPE,
		"this carriage or an n-pamp/2 peer cannot take the content type, or it changed within a stream; keep to one that is allowed"
	},
	[NPAMP_R_METHOD] = { "method", EBADRQC,
		"the method is missing or not allowed here; HTTP takes \"METHOD /target\", and other protocols the message's own method or type"
	},
	[NPAMP_R_AMBIGUOUS] = { "ambiguous", ENOTUNIQ,
		"on the wire the payload would read as a StreamControl or a transport error; encode it another way"
	},
	[NPAMP_R_HTTP_OBJECT] = { "http_object", EBADMSG,
		"the payload is not a valid HTTP-Carriage Object; check its method, target, status and field names"
	},
	[NPAMP_R_HTTP_MISMATCH] = { "http_mismatch", EBADMSG,
		"the HTTP-Carriage Object and its record disagree; give both the same kind, method and target"
	},
	[NPAMP_R_HTTP_FIELDS] = { "http_fields", E2BIG,
		"the header fields are too many or too large; send fewer, or raise net.npamp.max_http_fields"
	},
	[NPAMP_R_LABEL_TOO_LOW] = { "label_too_low", EPERM,
		"the label claims less than this method can do; label it with the method's own effect or higher"
	},
	[NPAMP_R_CEILING] = { "ceiling", EACCES,
		"the request's effect is over the service's ceiling; the service can raise it (--max-effect, NPAMP_MAX_EFFECT)"
	},
	[NPAMP_R_UNLABELLED] = { "unlabelled", EACCES,
		"a request with no label counts as destructive, which the service does not accept; label it with its effect"
	},
	[NPAMP_R_DUPLICATE_ID] = { "duplicate_id", EEXIST,
		"an open exchange has this correlation id; use another id, or wait for that outcome"
	},
	[NPAMP_R_DUPLICATE_COOKIE] = { "duplicate_cookie", EALREADY,
		"an open exchange has this cookie; use another, or read that outcome first"
	},
	[NPAMP_R_NO_EXCHANGE] = { "no_exchange", ENOENT,
		"no open exchange has this cookie or handle; send nothing after its outcome"
	},
	[NPAMP_R_TOO_MANY] = { "too_many", ENOBUFS,
		"the socket has too many exchanges or protocols; let some finish, or raise net.npamp.max_exchanges"
	},
	[NPAMP_R_WRONG_KIND] = { "wrong_kind", EPROTO,
		"this role, carriage or state does not allow the message; check what the carriage allows"
	},
	[NPAMP_R_EVENT_ORDER] = { "event_order", EILSEQ,
		"event ids must start at 1 and rise; leave the id 0 to take the next"
	},
	[NPAMP_R_STREAM_ENDED] = { "stream_ended", EBADE,
		"the stream has been ended; open a new exchange to send more"
	},
	[NPAMP_R_CANCELLED] = { "cancelled", ECANCELED,
		"the other end gave up the exchange; stop working on it"
	},
	[NPAMP_R_RESUME_UNREAD] = { "resume_unread", EBUSY,
		"the consumer has asked to resume; read that request, then replay"
	},
	[NPAMP_R_NOT_RESUMABLE] = { "not_resumable", ESPIPE,
		"the stream is unknown, cancelled or not resumable; make a new request"
	},
	[NPAMP_R_CURSOR] = { "cursor", ERANGE,
		"the resume cursor is not below the highest event id received; resume from an earlier event"
	},
	[NPAMP_R_DEADLINE] = { "deadline", ETIMEDOUT,
		"the deadline passed before the outcome; allow more time"
	},
	[NPAMP_R_AGREEMENT_GONE] = { "agreement_gone", ENOPROTOOPT,
		"the protocol's agreement was deleted; add it again with npampctl agreement add"
	},
	[NPAMP_R_PEER_PROTOCOL] = { "peer_protocol", EPROTONOSUPPORT,
		"the other end does not carry this protocol; check the address and the protocol's name"
	},
	[NPAMP_R_PEER_PLAIN] = { "peer_plain", EOPNOTSUPP,
		"the other end is a plain socket; send it a session or an opaque request"
	},
	[NPAMP_R_PEER_DRAINING] = { "peer_draining", ESHUTDOWN,
		"the other end is draining and takes no new work; connect again"
	},
	[NPAMP_R_PEER_CLOSED] = { "peer_closed", ECONNRESET,
		"the other end closed or died; check that it runs, and connect again"
	},
	[NPAMP_R_SHUT_DOWN] = { "shut_down", EPIPE,
		"one end has shut the association down; connect again"
	},
	[NPAMP_R_PEER_ERROR] = { "peer_error", ECOMM,
		"the other end sent a transport error; see its log"
	},
	[NPAMP_R_FOREIGN_ERROR] = { "foreign_error", EREMOTEIO,
		"the other end sent its protocol's own error; read it in record mode"
	},
	[NPAMP_R_NO_DAEMON] = { "no_daemon", ENETDOWN,
		"npampd does not run in this network namespace, or it stopped during the handshake; start it"
	},
	[NPAMP_R_ADDRESS_UNLISTED] = { "address_unlisted", EHOSTUNREACH,
		"no peer is listed at that address; run: npampctl peer add NAME KEY --address HOST"
	},
	[NPAMP_R_KEY_UNLISTED] = { "key_unlisted", EKEYREJECTED,
		"the other host's key is not in the peer list; compare npampd's log with npampctl identity on that host, then run npampctl peer add"
	},
	[NPAMP_R_WRONG_PEER] = { "wrong_peer", EKEYREJECTED,
		"a listed peer answered, but not the one of that address or listener; check npampctl peer show"
	},
	[NPAMP_R_KEY_REVOKED] = { "key_revoked", EKEYREVOKED,
		"the other host's key was removed from the peer list; add its present key, and connect again"
	},
	[NPAMP_R_ALPN] = { "alpn", EPROTONOSUPPORT,
		"the other host speaks TLS but not N-PAMP; check the port"
	},
	[NPAMP_R_HANDSHAKE] = { "handshake", EPROTO,
		"TLS or the N-PAMP handshake failed; check the port, and see npampd's log"
	},
	[NPAMP_R_HANDSHAKE_CLOSED] = { "handshake_closed", ECONNABORTED,
		"the other host hung up during the handshake; check that its npampd runs and that it lists this host's key"
	},
	[NPAMP_R_HANDSHAKE_TIME] = { "handshake_time", ETIMEDOUT,
		"the handshake did not finish in time; check the other host and both npampd processes"
	},
	[NPAMP_R_HANDSHAKES] = { "handshakes", ENOBUFS,
		"too many handshakes are in progress in this network namespace; try again later"
	},
	[NPAMP_R_FRAME] = { "frame", EBADMSG,
		"a frame from the other host was forged, replayed, lost, cut or oversized; connect again"
	},
	[NPAMP_R_LINK] = { "link", ENOLINK,
		"TCP or TLS failed or timed out; check the network, and connect again"
	},
	[NPAMP_R_TLS_REKEY] = { "tls_rekey", EKEYEXPIRED,
		"an older module could not update the TLS key; load this version's, and connect again"
	},
	[NPAMP_R_PEER_DEAF] = { "peer_deaf", ENOBUFS,
		"the other host provokes answers and reads none; check it, and connect again"
	},
	[NPAMP_R_PEER_EXCLUDED] = { "peer_excluded", ENOPROTOOPT,
		"the agreement is not for that peer; add it again with --peer NAME"
	},
	[NPAMP_R_ENVELOPE] = { "envelope", EBADMSG,
		"the other host sent a malformed envelope; check its implementation"
	},
	[NPAMP_R_NO_MEMORY] = { "no_memory", ENOMEM,
		"the kernel had no memory for the connection; check the cgroup's memory limit"
	},
	[NPAMP_R_GENERATION] = { "generation", EPROTONOSUPPORT,
		"the peer's entry pins another generation of N-PAMP; pin the same on both hosts, or none"
	},
	[NPAMP_R_UNEXPECTED] = { "unexpected", EPROTO,
		"the other host sent a bad control frame, or one out of turn; check its implementation"
	},
	[NPAMP_R_PEER_ABORTED] = { "peer_aborted", ECONNABORTED,
		"the other host ended the association with an ERROR frame; see its log"
	},
	[NPAMP_R_REKEY_FLOOD] = { "rekey_flood", EPROTO,
		"the other host asked for new keys over 100 times in 10 s; make it re-key less often"
	},
	[NPAMP_R_RULE_CEILING] = { "rule_ceiling", EACCES,
		"the effect is over what the operator's policy allows; \"npampctl refusals\" names the rule"
	},
	[NPAMP_R_RULE_DENIED] = { "rule_denied", EACCES,
		"the operator's policy denies this; \"npampctl refusals\" names the rule"
	},
	[NPAMP_R_NAME_RESERVED] = { "name_reserved", EACCES,
		"the service name is reserved for another user; see \"npampctl reserve\""
	},
	[NPAMP_R_RATE] = { "rate", EDQUOT,
		"the operator's rate for these calls is used up; try again later"
	},
	[NPAMP_R_LISTEN_DENIED] = { "listen_denied", EACCES,
		"the operator's policy keeps this user from offering a service; \"npampctl refusals\" names the rule"
	},
	[NPAMP_R_UNEXPOSED] = { "unexposed", ECONNRESET,
		"the service is no longer exposed in this network namespace; as root, run: npampctl -n NETNS expose @NAME"
	},
	[NPAMP_R_MESSAGE] = { "message", EBADMSG,
		"the message is malformed, or is not what its record says; send it through libnpamp, which names the fault"
	},
	[NPAMP_R_TARGET] = { "target", EACCES,
		"the message acts on another target than its scope names; give the real target as the scope"
	},
	[NPAMP_R_UNDERLABELLED] = { "underlabelled", EPERM,
		"the label is under the message's real effect; label it as \"npampctl discover\" shows"
	},
	[NPAMP_R_TOOL_CHANGED] = { "tool_changed", EACCES,
		"the tool is new, or has changed since it was pinned; review it, and pin it again"
	},
	[NPAMP_R_CALLER] = { "caller", EACCES,
		"the service does not admit this caller; its --allow-uid says whom it does"
	},
	[NPAMP_R_GATEWAY] = { "gateway", EACCES,
		"a gateway does not pass this request; its answer names the cause"
	},
	[NPAMP_R_BUSY] = { "busy", ENOBUFS,
		"the service is at one of its limits; try again later"
	},
	[NPAMP_R_KEY_REFUSED] = { "key_refused", EKEYREJECTED,
		"the other host hung up on seeing this host's key; list it there with npampctl peer add"
	},
};

static_assert(ARRAY_SIZE(reasons) == __NPAMP_R_COUNT,
	      "each reason needs its words");

static const struct words errors[] = {
	[NPAMP_E_NONE] = { "none", EIO, "no reason was given" },
	[NPAMP_E_ENVELOPE_MALFORMED] = { "EnvelopeMalformed", EBADMSG,
		"the other end found the message malformed; correct it"
	},
	[NPAMP_E_PROTOCOL_UNSUPPORTED] = { "ProtocolUnsupported", EPROTONOSUPPORT,
		"the other end does not carry this protocol; both hosts need an agreement with the same id"
	},
	[NPAMP_E_METHOD_UNSUPPORTED] = { "MethodUnsupported", EOPNOTSUPP,
		"the other end does not carry this operation; check the method"
	},
	[NPAMP_E_NOT_DELIVERED] = { "NotDelivered", ECOMM,
		"the other end gave no answer; see its log"
	},
	[NPAMP_E_SAFETY_POLICY] = { "SafetyPolicy", EACCES,
		"the other end refuses the request; \"npampctl refusals\" on its host says why"
	},
	[NPAMP_E_NOT_RESUMABLE] = { "NotResumable", ESPIPE,
		"the producer cannot replay those events; make a new request"
	},
};

static const struct words effects[] = {
	[NPAMP_EFFECT_NONE] = { .name = "none" },
	[NPAMP_EFFECT_READ_ONLY] = { .name = "read_only" },
	[NPAMP_EFFECT_IDEMPOTENT_WRITE] = { .name = "idempotent_write" },
	[NPAMP_EFFECT_NON_IDEMPOTENT_WRITE] = { .name = "non_idempotent_write" },
	[NPAMP_EFFECT_DESTRUCTIVE] = { .name = "destructive" },
};

static const struct words *words_at(const struct words *table, size_t count,
				    unsigned int number)
{
	static const struct words unknown = { "unknown", EIO,
		"this libnpamp does not know the reason; upgrade it" };

	return number < count && table[number].name ? &table[number] : &unknown;
}

const char *npamp_reason_name(unsigned int reason)
{
	return words_at(reasons, ARRAY_SIZE(reasons), reason)->name;
}

const char *npamp_reason_text(unsigned int reason)
{
	return words_at(reasons, ARRAY_SIZE(reasons), reason)->text;
}

const char *npamp_error_name(unsigned int error)
{
	return words_at(errors, ARRAY_SIZE(errors), error)->name;
}

const char *npamp_effect_name(unsigned int effect)
{
	return words_at(effects, ARRAY_SIZE(effects), effect)->name;
}

const char *npamp_class_name(unsigned int carriage)
{
	return carriage && carriage < __NPAMP_CLASS_COUNT ? npamp_mapping_of(carriage)->name :
							    "unknown";
}

static bool is_spelling(const char *typed, const char *name)
{
	for (; *name; typed++, name++)
		if ((*typed == '-' ? '_' : to_lower(*typed)) != *name)
			return false;
	return !*typed;
}

int npamp_effect_parse(const char *name)
{
	for (size_t effect = 0; effect < ARRAY_SIZE(effects); effect++)
		if (is_spelling(name, effects[effect].name))
			return effect;
	return -EINVAL;
}

int npamp_class_parse(const char *name)
{
	for (int class = 1; class < __NPAMP_CLASS_COUNT; class++)
		if (is_spelling(name, npamp_class_name(class)))
			return class;
	return -EINVAL;
}

int fail(struct npamp_failure *why, int err, const char *format, ...)
{
	va_list args;

	if (!why)
		return err;
	*why = (struct npamp_failure){ .sys_errno = -err };
	va_start(args, format);
	vsnprintf(why->text, sizeof(why->text), format, args);
	va_end(args);

	/* The text quotes messages and peers, and is headed for logs. */
	for (char *c = why->text; *c; c++)
		if (*c < ' ' || *c > '~')
			*c = '?';
	return err;
}

/* An event loop meets EAGAIN on every turn, so it is not formatted. */
int fail_errno(struct npamp_failure *why, int err)
{
	if (why && err == -EAGAIN) {
		memset(why, 0, offsetof(struct npamp_failure, text));
		why->sys_errno = EAGAIN;
		why->retry_after_ms = 0;
		memccpy(why->text, "nothing is ready yet", 0, sizeof(why->text));
		return err;
	}
	errno = -err;
	return fail(why, err, "%m");
}

int fail_memory(struct npamp_failure *why)
{
	return fail(why, -ENOMEM, "out of memory");
}

int fail_too_old(struct npamp_failure *why)
{
	return fail(why, -EINVAL,
		    "a reserved member is set; zero the structure first, or upgrade libnpamp");
}

static void set_retry_after(struct npamp_failure *why, __u32 ms)
{
	size_t len = strlen(why->text);

	why->retry_after_ms = ms ?: 1;
	snprintf(why->text + len, sizeof(why->text) - len, " (in %u ms)", why->retry_after_ms);
}

void fail_add_retry_after(struct npamp_failure *why, int fd)
{
	socklen_t len = sizeof(int);
	int ms;

	if (why && why->reason == NPAMP_R_RATE && !why->retry_after_ms &&
	    !getsockopt(fd, SOL_NPAMP, NPAMP_RETRY_AFTER, &ms, &len))
		set_retry_after(why, ms);
}

/* The wire has no code for a rate, so another host tells of one in a SafetyPolicy's text. */
static bool is_rate_text(struct npamp_span text, __u32 *ms)
{
	const struct npamp_span start = LITERAL(NPAMP_RATE_TEXT);
	__u64 number = 0;

	if (!span_starts(text, start))
		return false;
	for (size_t i = start.len; i < text.len; i++) {
		if (text.ptr[i] < '0' || text.ptr[i] > '9' || number > INT32_MAX / 10)
			return false;
		number = 10 * number + text.ptr[i] - '0';
	}
	*ms = number;
	return true;
}

static int describe(struct npamp_failure *why, const struct npamp_refusal *refusal,
		    const void *detail, size_t len)
{
	const struct words *error = words_at(errors, ARRAY_SIZE(errors), refusal->error);
	const struct words *cause = words_at(reasons, ARRAY_SIZE(reasons), refusal->reason);
	const char *text;
	char buffer[128];
	int err;

	if (!refusal->reason || refusal->reason == NPAMP_R_PEER_ERROR)
		cause = error;
	else
		len = 0;
	err = -(refusal->sys_errno ?: cause->sys_errno);
	if (!why)
		return err;

	text = cause->text;
	if (!refusal->reason && refusal->sys_errno)
		text = strerror_r(refusal->sys_errno, buffer, sizeof(buffer));
	fail(why, err, "%s%s%s%s%.*s%s", refusal->error ? error->name : "",
	     refusal->error ? ": " : "", text, len ? " (it says: " : "",
	     (int)len, len ? (const char *)detail : "", len ? ")" : "");
	why->reason = refusal->reason;
	why->error = refusal->error;
	why->retry_safe = refusal->flags & NPAMP_F_RETRY_SAFE;
	return err;
}

int fail_refusal(struct npamp_failure *why, const struct npamp_refusal *refusal,
		 const void *detail, size_t len)
{
	struct npamp_refusal rate = {
		.reason = NPAMP_R_RATE, .error = NPAMP_E_SAFETY_POLICY, .flags = refusal->flags
	};
	__u32 ms;
	int err;

	if (refusal->error != rate.error || !is_rate_text(span_of(detail, len), &ms))
		return describe(why, refusal, detail, len);
	err = describe(why, &rate, NULL, 0);
	if (why)
		set_retry_after(why, ms);
	return err;
}

int fail_reason(struct npamp_failure *why, enum npamp_reason reason, enum npamp_error error)
{
	struct npamp_refusal refusal = { .reason = reason, .error = error };

	return fail_refusal(why, &refusal, NULL, 0);
}

int fail_as(struct npamp_failure *why, enum npamp_error error, const char *format, ...)
{
	char cause[sizeof(why->text)];
	va_list args;

	va_start(args, format);
	vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);
	if (!error)
		return fail(why, -EBADMSG, "%s", cause);
	fail(why, -errors[error].sys_errno, "%s: %s", errors[error].name, cause);
	if (why)
		why->error = error;
	return -errors[error].sys_errno;
}

struct npamp_refusal socket_refusal(int fd)
{
	struct npamp_refusal refusal;
	socklen_t len = sizeof(refusal);
	int err = errno;

	if (getsockopt(fd, SOL_NPAMP, NPAMP_REFUSAL, &refusal, &len) || refusal.sys_errno != err)
		return (struct npamp_refusal){ .sys_errno = err };
	return refusal;
}

int fail_socket(struct npamp_failure *why, int fd)
{
	struct npamp_refusal refusal = socket_refusal(fd);
	int err = fail_refusal(why, &refusal, NULL, 0);

	fail_add_retry_after(why, fd);
	return err;
}
