// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "record.h"
#include "util.h"

#define CBOR_ROOM	4096

__thread struct npamp_record *got;
__thread struct npamp_refusal refusal;

/* An errno of 0 depends on the call, so the test checks it. */
static const struct {
	int sys_errno, error;
} reasons[__NPAMP_R_COUNT] = {
	[NPAMP_R_RECORD_LENGTH]		= { EINVAL },
	[NPAMP_R_RECORD_RESERVED]	= { EINVAL },
	[NPAMP_R_RECORD_KIND]		= { EINVAL },
	[NPAMP_R_RECORD_FIELD]		= { EINVAL },
	[NPAMP_R_EMPTY]			= { EINVAL },
	[NPAMP_R_TOO_LARGE]		= { EMSGSIZE },
	[NPAMP_R_BUFFER_SMALL]		= { EMSGSIZE },
	[NPAMP_R_CALL_FLAGS]		= { EOPNOTSUPP },
	[NPAMP_R_NO_AGREEMENT]		= { ENOPROTOOPT },
	[NPAMP_R_TYPE_UNCHECKED]	= { EPROTO },
	[NPAMP_R_TEXT]			= { EBADMSG, NPAMP_E_ENVELOPE_MALFORMED },
	[NPAMP_R_CONTENT_TYPE]		= { EMEDIUMTYPE },
	[NPAMP_R_METHOD]		= { EBADRQC },
	[NPAMP_R_AMBIGUOUS]		= { ENOTUNIQ },
	[NPAMP_R_HTTP_OBJECT]		= { EBADMSG, NPAMP_E_ENVELOPE_MALFORMED },
	[NPAMP_R_HTTP_MISMATCH]		= { EBADMSG, NPAMP_E_ENVELOPE_MALFORMED },
	[NPAMP_R_HTTP_FIELDS]		= { E2BIG },
	[NPAMP_R_LABEL_TOO_LOW]		= { EPERM, NPAMP_E_SAFETY_POLICY },
	[NPAMP_R_CEILING]		= { EACCES, NPAMP_E_SAFETY_POLICY },
	[NPAMP_R_UNLABELLED]		= { EACCES, NPAMP_E_SAFETY_POLICY },
	[NPAMP_R_DUPLICATE_ID]		= { EEXIST },
	[NPAMP_R_DUPLICATE_COOKIE]	= { EALREADY },
	[NPAMP_R_NO_EXCHANGE]		= { ENOENT },
	[NPAMP_R_TOO_MANY]		= { ENOBUFS },
	[NPAMP_R_WRONG_KIND]		= { EPROTO },
	[NPAMP_R_EVENT_ORDER]		= { EILSEQ },
	[NPAMP_R_STREAM_ENDED]		= { EBADE },
	[NPAMP_R_CANCELLED]		= { ECANCELED },
	[NPAMP_R_RESUME_UNREAD]		= { EBUSY },
	[NPAMP_R_NOT_RESUMABLE]		= { ESPIPE, NPAMP_E_NOT_RESUMABLE },
	[NPAMP_R_CURSOR]		= { ERANGE },
	[NPAMP_R_DEADLINE]		= { ETIMEDOUT },
	[NPAMP_R_AGREEMENT_GONE]	= { ENOPROTOOPT },
	[NPAMP_R_PEER_PROTOCOL]		= { EPROTONOSUPPORT, NPAMP_E_PROTOCOL_UNSUPPORTED },
	[NPAMP_R_PEER_PLAIN]		= { EOPNOTSUPP, NPAMP_E_METHOD_UNSUPPORTED },
	[NPAMP_R_PEER_DRAINING]		= { ESHUTDOWN, NPAMP_E_NOT_DELIVERED },
	[NPAMP_R_FOREIGN_ERROR]		= { EREMOTEIO },
	[NPAMP_R_RULE_CEILING]		= { EACCES, NPAMP_E_SAFETY_POLICY },
	[NPAMP_R_RULE_DENIED]		= { EACCES, NPAMP_E_SAFETY_POLICY },
	[NPAMP_R_NAME_RESERVED]		= { EACCES },
	[NPAMP_R_RATE]			= { EDQUOT, NPAMP_E_SAFETY_POLICY },
	[NPAMP_R_LISTEN_DENIED]		= { EACCES },
};

const char *record_id(const struct npamp_record *record)
{
	return (const char *)record + record->header_len;
}

const char *record_payload(const struct npamp_record *record)
{
	return record_id(record) + record->id_len + record->method_len +
	       record->scope_len + record->media_len;
}

size_t record_payload_size(const struct npamp_record *record)
{
	return (const char *)record + record->len - record_payload(record);
}

size_t cbor_build(void *out, const char *notation)
{
	const char *in = notation, *end;
	__u8 *at = out, major;

	while (*(in += strspn(in, " "))) {
		if (*in != '\'' && *in != '<') {
			*at++ = strtoul((char[]){ in[0], in[1], 0 }, NULL, 16);
			in += 2;
			continue;
		}
		major = *in == '<' ? 0x40 : 0x60;
		end = strchr(in + 1, *in == '<' ? '>' : '\'');
		if (end - ++in >= 24) {
			*at++ = major | 24;
			major = 0;
		}
		*at++ = major | (end - in);
		at = mempcpy(at, in, end - in);
		in = end + 1;
	}
	return at - (__u8 *)out;
}

static size_t length(const char *text)
{
	return text ? strlen(text) : 0;
}

size_t record_build(void *out, const struct msg *msg)
{
	struct npamp_record header = {
		.header_len = sizeof(header),
		.flags = msg->flags,
		.kind = msg->kind,
		.content = msg->content,
		.protocol = msg->protocol,
		.id_len = length(msg->id),
		.method_len = length(msg->method),
		.scope_len = length(msg->scope),
		.media_len = length(msg->media),
		.label = msg->label,
		.effect = msg->effect,
		.error = msg->error,
		.reason = msg->reason,
		.cookie = msg->cookie,
		.handle = msg->handle,
		.event_id = msg->event_id,
		.timeout_ns = msg->timeout_ns,
	};
	char *at = (char *)out + sizeof(header);

	at = mempcpy(at, msg->id ?: "", header.id_len);
	at = mempcpy(at, msg->method ?: "", header.method_len);
	at = mempcpy(at, msg->scope ?: "", header.scope_len);
	at = mempcpy(at, msg->media ?: "", header.media_len);
	if (msg->cbor)
		at += cbor_build(at, msg->cbor);
	else if (msg->data)
		at = mempcpy(at, msg->data, msg->size ?: strlen(msg->data));
	header.len = at - (char *)out;
	memset(at, 0, NPAMP_ALIGN(header.len) - header.len);
	memcpy(out, &header, sizeof(header));
	return NPAMP_ALIGN(header.len);
}

bool record_is_well_formed(const struct npamp_record *record)
{
	if (record->header_len < sizeof(*record) || record->header_len % 8 ||
	    record_payload(record) > (const char *)record + record->len)
		return complain("the record's lengths disagree");
	if (record->reserved || record->reserved1 || record->reserved2 || record->timeout_ns)
		return complain("a field that is not for the receiver is set");
	if (record->cookie && record->handle)
		return complain("the record has a cookie and a handle");
	if (record->kind == NPAMP_NOTIFY ? record->id_len : !record->id_len)
		return complain("kind %d has an id of %d octets", record->kind,
				record->id_len);
	for (size_t i = record->len; i < NPAMP_ALIGN(record->len); i++)
		if (((const char *)record)[i])
			return complain("the padding is not zero");
	return true;
}

static bool same(const char *field, __u64 have, __u64 want)
{
	return have == want || complain("%s is %llu, not %llu", field,
					(unsigned long long)have,
					(unsigned long long)want);
}

static bool same_if_set(const char *field, __u64 have, __u64 want)
{
	return !want || same(field, have, want);
}

static bool same_octets(const char *field, const char *have, size_t have_size,
			const char *want, size_t want_size)
{
	if (!want || (have_size == want_size && !memcmp(have, want, want_size)))
		return true;
	return complain("%s differs: %zu octets where %zu are expected", field,
			have_size, want_size);
}

static bool same_body(const struct npamp_record *record, const struct msg *want)
{
	const char *id = record_id(record), *method = id + record->id_len;
	const char *scope = method + record->method_len, *data = want->data;
	size_t size = want->size ?: length(data);
	char cbor[CBOR_ROOM];

	if (want->cbor) {
		size = cbor_build(cbor, want->cbor);
		data = cbor;
	}
	return same_octets("id", id, record->id_len, want->id, length(want->id)) &&
	       same_octets("method", method, record->method_len, want->method,
			   length(want->method)) &&
	       same_octets("scope", scope, record->scope_len, want->scope,
			   length(want->scope)) &&
	       same_octets("media", scope + record->scope_len, record->media_len, want->media,
			   length(want->media)) &&
	       same_octets("payload", record_payload(record),
			   record_payload_size(record), data, size);
}

bool record_is(const struct npamp_record *record, const struct msg *want)
{
	if (same("kind", record->kind, want->kind) &&
	    same("flags", record->flags, want->flags) &&
	    same("error", record->error, want->error) &&
	    same("cookie", record->cookie, want->cookie) &&
	    same_if_set("handle", record->handle, want->handle) &&
	    same_if_set("event_id", record->event_id, want->event_id) &&
	    same_if_set("protocol", record->protocol, want->protocol) &&
	    same_if_set("content", record->content, want->content) &&
	    same_if_set("label", record->label, want->label) &&
	    same_if_set("effect", record->effect, want->effect) &&
	    same_if_set("reason", record->reason, want->reason) &&
	    record_is_well_formed(record) && same_body(record, want))
		return true;
	complain("in: kind %d flags %#x error %d reason %d cookie %llu handle %llu event %llu",
		 record->kind, record->flags, record->error, record->reason, record->cookie,
		 record->handle, record->event_id);
	return false;
}

long record_send(int fd, const struct msg *msg, int flags)
{
	char small[2 * CBOR_ROOM];
	char *buffer = msg->size > CBOR_ROOM ? malloc(msg->size + CBOR_ROOM) : small;
	long sent = result(send(fd, buffer, record_build(buffer, msg), flags));

	if (buffer != small)
		free(buffer);
	return sent;
}

/*
 * A buffer of the first record's size holds no second one.  The first may be
 * withdrawn between the two calls, so this is not for tests of races.
 */
long record_recv(int fd, int flags)
{
	long size = result(recv(fd, NULL, 0, flags | MSG_PEEK | MSG_TRUNC));

	if (size <= 0)
		return size;
	got = realloc(got, NPAMP_ALIGN(size));
	memset(got, 0xff, NPAMP_ALIGN(size));
	return result(recv(fd, got, NPAMP_ALIGN(size), flags));
}

int reason_error(int reason)
{
	return reasons[reason].error;
}

bool refusal_is(int fd, long outcome, int reason)
{
	socklen_t size = sizeof(refusal);

	if (outcome >= 0)
		return complain("not refused, though reason %d is expected", reason);
	if (getsockopt(fd, SOL_NPAMP, NPAMP_REFUSAL, &refusal, &size))
		return complain("NPAMP_REFUSAL: %m");
	if (refusal.reason != reason)
		return complain("errno %ld with reason %d, not reason %d",
				-outcome, refusal.reason, reason);
	return same_if_set("errno", -outcome, reasons[reason].sys_errno) &&
	       same("sys_errno", refusal.sys_errno, -outcome) &&
	       same_if_set("the refusal's error", refusal.error,
			   reasons[reason].error);
}
