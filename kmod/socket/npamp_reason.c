// SPDX-License-Identifier: GPL-2.0

#include "socket/npamp_reason.h"
#include "socket/npamp_socket.h"

static const struct {
	u8 sys_errno;
	u8 error;
} reasons[] = {
	[NPAMP_R_RECORD_LENGTH]		= { EINVAL, NPAMP_E_ENVELOPE_MALFORMED },
	[NPAMP_R_RECORD_RESERVED]	= { EINVAL, NPAMP_E_ENVELOPE_MALFORMED },
	[NPAMP_R_RECORD_KIND]		= { EINVAL, NPAMP_E_ENVELOPE_MALFORMED },
	[NPAMP_R_RECORD_FIELD]		= { EINVAL, NPAMP_E_ENVELOPE_MALFORMED },
	[NPAMP_R_EMPTY]			= { EINVAL, NPAMP_E_ENVELOPE_MALFORMED },
	[NPAMP_R_TOO_LARGE]		= { EMSGSIZE, NPAMP_E_NOT_DELIVERED },
	[NPAMP_R_BUFFER_SMALL]		= { EMSGSIZE, NPAMP_E_NONE },
	[NPAMP_R_CALL_FLAGS]		= { EOPNOTSUPP, NPAMP_E_NONE },
	[NPAMP_R_NO_AGREEMENT]		= { ENOPROTOOPT, NPAMP_E_PROTOCOL_UNSUPPORTED },
	[NPAMP_R_TYPE_UNCHECKED]	= { EPROTO, NPAMP_E_PROTOCOL_UNSUPPORTED },
	[NPAMP_R_TEXT]			= { EBADMSG, NPAMP_E_ENVELOPE_MALFORMED },
	[NPAMP_R_CONTENT_TYPE]		= { EMEDIUMTYPE, NPAMP_E_ENVELOPE_MALFORMED },
	[NPAMP_R_METHOD]		= { EBADRQC, NPAMP_E_ENVELOPE_MALFORMED },
	[NPAMP_R_AMBIGUOUS]		= { ENOTUNIQ, NPAMP_E_ENVELOPE_MALFORMED },
	[NPAMP_R_HTTP_OBJECT]		= { EBADMSG, NPAMP_E_ENVELOPE_MALFORMED },
	[NPAMP_R_HTTP_MISMATCH]		= { EBADMSG, NPAMP_E_ENVELOPE_MALFORMED },
	[NPAMP_R_HTTP_FIELDS]		= { E2BIG, NPAMP_E_ENVELOPE_MALFORMED },
	[NPAMP_R_LABEL_TOO_LOW]		= { EPERM, NPAMP_E_SAFETY_POLICY },
	[NPAMP_R_CEILING]		= { EACCES, NPAMP_E_SAFETY_POLICY },
	[NPAMP_R_UNLABELLED]		= { EACCES, NPAMP_E_SAFETY_POLICY },
	[NPAMP_R_DUPLICATE_ID]		= { EEXIST, NPAMP_E_ENVELOPE_MALFORMED },
	[NPAMP_R_DUPLICATE_COOKIE]	= { EALREADY, NPAMP_E_ENVELOPE_MALFORMED },
	[NPAMP_R_NO_EXCHANGE]		= { ENOENT, NPAMP_E_NOT_DELIVERED },
	[NPAMP_R_TOO_MANY]		= { ENOBUFS, NPAMP_E_NOT_DELIVERED },
	[NPAMP_R_WRONG_KIND]		= { EPROTO, NPAMP_E_ENVELOPE_MALFORMED },
	[NPAMP_R_EVENT_ORDER]		= { EILSEQ, NPAMP_E_ENVELOPE_MALFORMED },
	[NPAMP_R_STREAM_ENDED]		= { EBADE, NPAMP_E_ENVELOPE_MALFORMED },
	[NPAMP_R_CANCELLED]		= { ECANCELED, NPAMP_E_NOT_DELIVERED },
	[NPAMP_R_RESUME_UNREAD]		= { EBUSY, NPAMP_E_NOT_DELIVERED },
	[NPAMP_R_NOT_RESUMABLE]		= { ESPIPE, NPAMP_E_NOT_RESUMABLE },
	[NPAMP_R_CURSOR]		= { ERANGE, NPAMP_E_NOT_RESUMABLE },
	[NPAMP_R_DEADLINE]		= { ETIMEDOUT, NPAMP_E_NOT_DELIVERED },
	[NPAMP_R_AGREEMENT_GONE]	= { ENOPROTOOPT, NPAMP_E_NOT_DELIVERED },
	[NPAMP_R_PEER_PROTOCOL]		= { EPROTONOSUPPORT, NPAMP_E_PROTOCOL_UNSUPPORTED },
	[NPAMP_R_PEER_PLAIN]		= { EOPNOTSUPP, NPAMP_E_METHOD_UNSUPPORTED },
	[NPAMP_R_PEER_DRAINING]		= { ESHUTDOWN, NPAMP_E_NOT_DELIVERED },
	[NPAMP_R_PEER_CLOSED]		= { EPIPE, NPAMP_E_NOT_DELIVERED },
	[NPAMP_R_SHUT_DOWN]		= { EPIPE, NPAMP_E_NOT_DELIVERED },
	[NPAMP_R_PEER_ERROR]		= { ECOMM, NPAMP_E_NOT_DELIVERED },
	[NPAMP_R_FOREIGN_ERROR]		= { EREMOTEIO, NPAMP_E_NONE },
	[NPAMP_R_NO_DAEMON]		= { ENETDOWN, NPAMP_E_NOT_DELIVERED },
	[NPAMP_R_ADDRESS_UNLISTED]	= { EHOSTUNREACH, NPAMP_E_NOT_DELIVERED },
	[NPAMP_R_KEY_UNLISTED]		= { EKEYREJECTED, NPAMP_E_NOT_DELIVERED },
	[NPAMP_R_WRONG_PEER]		= { EKEYREJECTED, NPAMP_E_NOT_DELIVERED },
	[NPAMP_R_KEY_REVOKED]		= { EKEYREVOKED, NPAMP_E_NOT_DELIVERED },
	[NPAMP_R_ALPN]			= { EPROTONOSUPPORT, NPAMP_E_NOT_DELIVERED },
	[NPAMP_R_HANDSHAKE]		= { EPROTO, NPAMP_E_NOT_DELIVERED },
	[NPAMP_R_HANDSHAKE_CLOSED]	= { ECONNABORTED, NPAMP_E_NOT_DELIVERED },
	[NPAMP_R_HANDSHAKE_TIME]	= { ETIMEDOUT, NPAMP_E_NOT_DELIVERED },
	[NPAMP_R_HANDSHAKES]		= { ENOBUFS, NPAMP_E_NOT_DELIVERED },
	[NPAMP_R_FRAME]			= { EBADMSG, NPAMP_E_NOT_DELIVERED },
	[NPAMP_R_LINK]			= { ENOLINK, NPAMP_E_NOT_DELIVERED },
	[NPAMP_R_TLS_REKEY]		= { EKEYEXPIRED, NPAMP_E_NOT_DELIVERED },
	[NPAMP_R_PEER_DEAF]		= { ENOBUFS, NPAMP_E_NOT_DELIVERED },
	[NPAMP_R_PEER_EXCLUDED]		= { ENOPROTOOPT, NPAMP_E_PROTOCOL_UNSUPPORTED },
	[NPAMP_R_ENVELOPE]		= { EBADMSG, NPAMP_E_ENVELOPE_MALFORMED },
	[NPAMP_R_NO_MEMORY]		= { ENOMEM, NPAMP_E_NOT_DELIVERED },
	[NPAMP_R_GENERATION]		= { EPROTONOSUPPORT, NPAMP_E_NOT_DELIVERED },
	[NPAMP_R_UNEXPECTED]		= { EPROTO, NPAMP_E_NOT_DELIVERED },
	[NPAMP_R_PEER_ABORTED]		= { ECONNABORTED, NPAMP_E_NOT_DELIVERED },
	[NPAMP_R_REKEY_FLOOD]		= { EPROTO, NPAMP_E_NOT_DELIVERED },
	[NPAMP_R_RULE_CEILING]		= { EACCES, NPAMP_E_SAFETY_POLICY },
	[NPAMP_R_RULE_DENIED]		= { EACCES, NPAMP_E_SAFETY_POLICY },
	[NPAMP_R_NAME_RESERVED]		= { EACCES, NPAMP_E_SAFETY_POLICY },
	[NPAMP_R_RATE]			= { EDQUOT, NPAMP_E_SAFETY_POLICY },
	[NPAMP_R_LISTEN_DENIED]		= { EACCES, NPAMP_E_SAFETY_POLICY },
	[NPAMP_R_UNEXPOSED]		= { ECONNRESET, NPAMP_E_NOT_DELIVERED },
	[NPAMP_R_MESSAGE]		= { EBADMSG, NPAMP_E_ENVELOPE_MALFORMED },
	[NPAMP_R_TARGET]		= { EACCES, NPAMP_E_SAFETY_POLICY },
	[NPAMP_R_UNDERLABELLED]		= { EPERM, NPAMP_E_SAFETY_POLICY },
	[NPAMP_R_TOOL_CHANGED]		= { EACCES, NPAMP_E_SAFETY_POLICY },
	[NPAMP_R_CALLER]		= { EACCES, NPAMP_E_SAFETY_POLICY },
	[NPAMP_R_GATEWAY]		= { EACCES, NPAMP_E_SAFETY_POLICY },
	[NPAMP_R_KEY_REFUSED]		= { EKEYREJECTED, NPAMP_E_NOT_DELIVERED },
	[NPAMP_R_BUSY]			= { ENOBUFS, NPAMP_E_NOT_DELIVERED },
};

static_assert(ARRAY_SIZE(reasons) == __NPAMP_R_COUNT);

static const u8 errno_of_error[] = {
	[NPAMP_E_ENVELOPE_MALFORMED]	= EBADMSG,
	[NPAMP_E_PROTOCOL_UNSUPPORTED]	= EPROTONOSUPPORT,
	[NPAMP_E_METHOD_UNSUPPORTED]	= EOPNOTSUPP,
	[NPAMP_E_NOT_DELIVERED]		= ECOMM,
	[NPAMP_E_SAFETY_POLICY]		= EACCES,
	[NPAMP_E_NOT_RESUMABLE]		= ESPIPE,
};

u8 npamp_reason_error(enum npamp_reason reason)
{
	return reasons[reason].error;
}

struct npamp_refusal npamp_reason_refusal(enum npamp_reason reason)
{
	return (struct npamp_refusal){
		.reason = reason,
		.error = reasons[reason].error,
		.sys_errno = reasons[reason].sys_errno,
	};
}

/* What a plain socket is told in the place of an NPAMP_ERROR. */
struct npamp_refusal npamp_reason_of_error(const struct npamp_msg *error)
{
	u16 reason = error->reason ?: error->error ? NPAMP_R_PEER_ERROR : NPAMP_R_FOREIGN_ERROR;
	struct npamp_refusal refusal = npamp_reason_refusal(reason);

	refusal.error = error->error;
	refusal.flags = error->flags & NPAMP_F_RETRY_SAFE;
	if (reason == NPAMP_R_PEER_ERROR)
		refusal.sys_errno = errno_of_error[error->error];
	else if (refusal.sys_errno == EPIPE)
		refusal.sys_errno = ECONNRESET;
	return refusal;
}

/* Leave @refusal for NPAMP_REFUSAL, and return the value for the failing call. */
int npamp_refuse_with(struct sock *sk, struct npamp_refusal refusal)
{
	const struct npamp_end *end = npamp_sock_end(sk);
	s64 packed;

	static_assert(sizeof(packed) == sizeof(refusal));
	memcpy(&packed, &refusal, sizeof(packed));
	atomic64_set(&npamp_sk(sk)->refusal, packed);
	/* That is only how a reader learns that it needs a larger buffer. */
	if (refusal.reason == NPAMP_R_BUFFER_SMALL)
		return -refusal.sys_errno;
	npamp_count_refusal(npamp_net(sk), refusal.reason);
	if (end && end->assoc->nn != end->nn)
		npamp_count_refusal(end->assoc->nn, refusal.reason);
	return -refusal.sys_errno;
}

int npamp_refuse(struct sock *sk, enum npamp_reason reason)
{
	return npamp_refuse_with(sk, npamp_reason_refusal(reason));
}

/* Refuse a bind(), a listen() or a connect(), and put that in the operator's history. */
int npamp_refuse_attempt(struct npamp_sock *nsk, struct npamp_attempt *attempt,
			 enum npamp_reason reason)
{
	struct npamp_net *nn = npamp_net(&nsk->sk);

	attempt->socket = nsk->id;
	attempt->host = nn->host;
	attempt->sender.netns = npamp_net_sandbox_id(nn);
	npamp_history_add(nn, attempt, reason);
	if (nn->host && !nsk->end)
		npamp_count_refusal(nn->host, reason);
	return npamp_refuse(&nsk->sk, reason);
}

int npamp_refuse_address(struct npamp_sock *nsk, const struct sockaddr_npamp *addr,
			 enum npamp_reason reason)
{
	struct npamp_attempt attempt = { .sender = { &nsk->caller, .service = addr } };

	return npamp_refuse_attempt(nsk, &attempt, reason);
}
