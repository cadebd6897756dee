/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * AF_NPAMP: agent protocols over N-PAMP's Bridge channel.
 *
 *	fd = socket(AF_NPAMP, SOCK_SEQPACKET, 0);
 *	setsockopt(fd, SOL_NPAMP, NPAMP_PROTOCOL,
 *		   &(struct npamp_protocol){ .name = "nlip" },
 *		   sizeof(struct npamp_protocol));
 *	connect(fd, &addr, sizeof(struct sockaddr_npamp));
 *
 * A connected socket is one association.  Either end may open exchanges, and
 * any number of them share it.  In plain mode, the default, send() and recv()
 * move one bare payload.  In record mode they move whole struct npamp_record
 * messages, as many as fit.  A refused call sets errno and leaves a reason for
 * NPAMP_REFUSAL.  Every structure is the same for 32 and 64 bits.
 */
#ifndef _UAPI_LINUX_NPAMP_H
#define _UAPI_LINUX_NPAMP_H

#include <linux/socket.h>
#include <linux/types.h>

/* A module cannot add a family number.  This is the unused AF_NETBEUI. */
#define AF_NPAMP		13
#define PF_NPAMP		AF_NPAMP
#define SOL_NPAMP		0x4e50

/* Both sizes include the terminating NUL. */
#define NPAMP_SERVICE_SIZE	64
#define NPAMP_NAME_SIZE		32

#define NPAMP_MAX_PROTOCOLS	8		/* on one socket */
#define NPAMP_MAX_FRAME		(16 << 20)	/* see NPAMP_R_TOO_LARGE */

enum npamp_address_type {
	NPAMP_ADDR_NONE,	/* reported for an end that is not bound */
	NPAMP_ADDR_SERVICE,
	NPAMP_ADDR_INET,
	NPAMP_ADDR_INET6,
};

/**
 * struct sockaddr_npamp - a service on this host, or an IP address and port
 * @snp_family: AF_NPAMP
 * @snp_type: enum npamp_address_type
 * @snp_port: TCP port; 0 for a service
 * @snp_reserved: 0
 * @snp_scope_id: interface of a link-local IPv6 address; otherwise 0
 * @snp_service: name in the network namespace, without the "@" that tools
 *	show: letters, digits and "._-:/", ended by a NUL
 * @snp_inet: IPv4 address
 * @snp_inet6: IPv6 address
 */
struct sockaddr_npamp {
	__kernel_sa_family_t snp_family;
	__u16	snp_type;
	__be16	snp_port;
	__u16	snp_reserved;
	__u32	snp_scope_id;
	union {
		char	snp_service[NPAMP_SERVICE_SIZE];
		__be32	snp_inet;
		__u8	snp_inet6[16];
	};
};

/*
 * Options at level SOL_NPAMP; an int unless a structure is named.  A
 * connection takes the listener's options as they stand when the client
 * connects, so set them before listen().
 */
#define NPAMP_PROTOCOL		1	/* struct npamp_protocol */
#define NPAMP_RECORD_MODE	2	/* 0 or 1; before the first message */
#define NPAMP_MAX_EFFECT	3	/* ceiling; non_idempotent_write at first */
#define NPAMP_PLAIN_LABEL	4	/* label of plain sends; the same default */
#define NPAMP_PLAIN_CONTENT	5	/* their content type; JSON at first */
#define NPAMP_DRAIN		6	/* 1: refuse new exchanges, finish open ones */
#define NPAMP_REFUSAL		7	/* struct npamp_refusal; get only */
#define NPAMP_PEER		8	/* struct npamp_peer_info; get only */
#define NPAMP_ADMIT		9	/* a peer's name; a listener that has any
					 * admits no other peer
					 */
#define NPAMP_CATALOG		10	/* struct npamp_catalog_head, then its targets */
#define NPAMP_CALLER		11	/* struct npamp_caller_info; get only */
#define NPAMP_REPORT		12	/* struct npamp_report; set only */
#define NPAMP_RETRY_AFTER	13	/* milliseconds until the budget that last
					 * refused this socket has room; get only
					 */
#define NPAMP_FRAME_LIMIT	14	/* the sysctl max_frame; get only */

#define NPAMP_KEY_SIZE		32

/**
 * struct npamp_peer_info - who is at the other end of a connection between hosts
 * @name: its entry in the peer list
 * @key: the Ed25519 public key that it proved
 */
struct npamp_peer_info {
	char	name[NPAMP_NAME_SIZE];
	__u8	key[NPAMP_KEY_SIZE];
};

#define NPAMP_CGROUP_SIZE	1024

/**
 * struct npamp_caller_info - who is at the other end, as the rules see it
 * @uid: of a local process, in the reader's user namespace; otherwise -1
 * @pid: of that process, or 0 if the reader cannot see it
 * @peer: the other host's entry in the peer list; empty for a local process
 * @cgroup: the process's cgroup2 path, cut to fit; given only to a service
 */
struct npamp_caller_info {
	__u32	uid;
	__u32	pid;
	char	peer[NPAMP_NAME_SIZE];
	char	cgroup[NPAMP_CGROUP_SIZE];
};

/* How an agreement's messages are carried.  The order means nothing. */
enum npamp_class {
	NPAMP_CLASS_OPAQUE = 1,
	NPAMP_CLASS_HTTP,
	NPAMP_CLASS_STREAM,
	NPAMP_CLASS_NLIP,	/* HTTP, or with no method a full-duplex session */
	NPAMP_CLASS_LMOS,	/* stream; the method is the messageType */
	NPAMP_CLASS_JSONRPC,
	NPAMP_CLASS_MCP,	/* JSON-RPC; a tool's name is the label's scope */

	__NPAMP_CLASS_COUNT
};

/*
 * The application compares each received method with the LMOS message's own
 * messageType.  The kernel reads no payload, so LMOS needs this promise.
 */
#define NPAMP_PROTOCOL_CHECKS_TYPE	0x1

/*
 * The application refuses each received message of the mapping @class whose own
 * method is not the record's, that is labelled under its real effect, or that has
 * NPAMP_F_TARGETED and a scope that is not its one target.  MCP needs this
 * promise, and it serves for LMOS too.  Without it no scope counts as a target.
 * A promise for a class other than the agreement's is ignored.
 */
#define NPAMP_PROTOCOL_CHECKS(class)	(0x100U << (class))

/**
 * struct npamp_protocol - an agreement that the socket carries
 * @name: the agreement, as given to "npampctl agreement add"
 * @flags: the application's promises: NPAMP_PROTOCOL_CHECKS*
 * @id: out: the protocol_id for records; 0 while the agreement is deleted
 * @carriage: out: enum npamp_class
 * @reserved: 0
 *
 * setsockopt() adds the agreement @name.  getsockopt() fills in the rest for
 * the @name that the caller put in the buffer; an empty one means the first
 * added, which is also the one that plain mode uses.
 */
struct npamp_protocol {
	char	name[NPAMP_NAME_SIZE];
	__u32	flags;
	__u16	id;
	__u8	carriage;
	__u8	reserved;
};

/*
 * The SafetyLabel's effect plus one, so that a zeroed record claims nothing.
 * A greater value counts as destructive.
 */
enum npamp_effect {
	NPAMP_EFFECT_NONE,
	NPAMP_EFFECT_READ_ONLY,
	NPAMP_EFFECT_IDEMPOTENT_WRITE,
	NPAMP_EFFECT_NON_IDEMPOTENT_WRITE,
	NPAMP_EFFECT_DESTRUCTIVE,
};

/* A target is what a message acts on.  An MCP tool is an action. */
enum npamp_target_kind {
	NPAMP_TARGET_ACTION = 1,
	NPAMP_TARGET_PROPERTY,
	NPAMP_TARGET_EVENT,
};

#define NPAMP_MAX_TARGETS	65536		/* in one catalog */
#define NPAMP_MAX_CATALOG	(4 << 20)	/* octets, with its head */

/**
 * struct npamp_catalog_head - the start of a catalog: a service's targets and their effects
 * @protocol: the agreement that it is for; empty means the socket's first
 * @count: how many struct npamp_target follow, each straight after the one before
 * @flags: NPAMP_CATALOG_PRESENT, or 0 for no catalog at all
 * @serial: out: it differs whenever getsockopt()'s answer might; 0 on set
 *
 * setsockopt() replaces the socket's own catalog.  A connection that has none uses its
 * listener's, as that stands at each message.
 * getsockopt() gives that of the socket at the other end, without the targets that
 * the rules or its ceiling keep from this socket; the caller fills in @protocol.  With
 * room for the head alone it gives only @flags and @serial.  With any other room that is
 * too little it fails with ERANGE, and gives the length that is needed.
 *
 * If the other end is on another host, the first getsockopt() subscribes to its catalogs
 * and waits: until they have come, or the peer has been silent for 1 s, and for 5 s at
 * most.  After that no call waits.  There is no catalog until the peer's answer is whole.
 * On a non-blocking socket it fails with EAGAIN instead of waiting.  As after connect(),
 * poll() then withholds POLLOUT until it is time to ask again.
 */
struct npamp_catalog_head {
	char	protocol[NPAMP_NAME_SIZE];
	__u32	count;
	__u32	flags;
	__aligned_u64 serial;
};

#define NPAMP_CATALOG_PRESENT	0x1

/**
 * struct npamp_target - one entry of a catalog
 * @kind: enum npamp_target_kind
 * @effect: enum npamp_effect of invoking the action, reading the property or subscribing
 *	to the event.  Of two entries with one kind and name, the greater counts.
 * @name_len: from 1
 * @name: UTF-8, with no NUL after it
 */
struct npamp_target {
	__u8	kind;
	__u8	effect;
	__u8	name_len;
	char	name[];
};

enum npamp_content {
	NPAMP_CONTENT_DEFAULT,	/* on send: CBOR on HTTP carriage, else JSON */
	NPAMP_CONTENT_JSON,
	NPAMP_CONTENT_CBOR,
	NPAMP_CONTENT_GRPC,
	NPAMP_CONTENT_MEDIA,	/* opaque carriage: the record has a media type */
};

/* N-PAMP transport errors: failures below the foreign protocol. */
enum npamp_error {
	NPAMP_E_NONE,
	NPAMP_E_ENVELOPE_MALFORMED,
	NPAMP_E_PROTOCOL_UNSUPPORTED,
	NPAMP_E_METHOD_UNSUPPORTED,
	NPAMP_E_NOT_DELIVERED,
	NPAMP_E_SAFETY_POLICY,
	NPAMP_E_NOT_RESUMABLE,
};

/**
 * enum npamp_kind - what a record does
 * @NPAMP_REQUEST: opens an exchange.  The requester then receives exactly one
 *	outcome: an NPAMP_RESPONSE without NPAMP_F_MORE, an NPAMP_ERROR or an
 *	NPAMP_END.
 * @NPAMP_RESPONSE: ends the whole exchange, unless it has NPAMP_F_MORE.
 * @NPAMP_NOTIFY: a one-way message, with no id and no exchange.
 * @NPAMP_ERROR: ends the whole exchange.  With error 0 the payload is the
 *	foreign protocol's error; otherwise it is up to 255 octets of text.  A
 *	requester may send one, with a code and no payload, only while its own
 *	stream is open; it receives the same back as its outcome.
 * @NPAMP_EVENT: the next event of the sender's stream.  A requester has a
 *	stream from the start in an NLIP session, and from its first event on
 *	other stream carriage.
 * @NPAMP_END: ends the sender's stream; a payload is its last event.  The
 *	exchange is over when each stream that began has ended.
 * @NPAMP_CANCEL: sent, with no payload: stop the stream that I receive.  No
 *	event of it is received from then on, and if it has not had its ending
 *	yet, an NPAMP_END with NPAMP_F_CANCEL_ACK follows.  It succeeds when
 *	there is nothing left to cancel.  Received: the stream that I send has
 *	been ended for me, and reason says why.
 * @NPAMP_RESUME: sent: replay the stream that I receive, from the event after
 *	event_id.  It repeats the opener's method and is labelled like it.  A
 *	stream whose end was read is named by its id, takes this record's
 *	cookie and has an outcome again.  Received, always alone in its recv():
 *	replay, or answer with NPAMP_E_NOT_RESUMABLE.
 */
enum npamp_kind {
	NPAMP_REQUEST = 1,
	NPAMP_RESPONSE,
	NPAMP_NOTIFY,
	NPAMP_ERROR,
	NPAMP_EVENT,
	NPAMP_END,
	NPAMP_CANCEL,
	NPAMP_RESUME,
};

#define NPAMP_F_MORE		0x0001	/* HTTP response head; events follow */
#define NPAMP_F_RESUMABLE	0x0002	/* event or end: the producer can replay */
/* Set by the kernel only: */
#define NPAMP_F_CANCEL_ACK	0x0100	/* the end that follows a cancel */
#define NPAMP_F_RETRY_SAFE	0x0200	/* error: the request caused no work */
#define NPAMP_F_TARGETED	0x0400	/* a verdict took the scope for the target */

/* A rate refuses another host with NPAMP_E_SAFETY_POLICY, this text, and milliseconds. */
#define NPAMP_RATE_TEXT		"rate limit; retry-after-ms="
/* A first answer of NPAMP_E_NOT_DELIVERED whose text begins so is safe to retry. */
#define NPAMP_UNSTARTED_TEXT	"not started"

/**
 * struct npamp_record - the header of one message in record mode
 * @len: octets of header, id, method, scope, media type and payload, which follow
 *	each other in that order.  The next record is at NPAMP_ALIGN(@len).
 * @header_len: octets before the id: a multiple of 8, at least the size of
 *	this structure.  A longer header's tail is zero on send; skip it on
 *	receive.
 * @flags: NPAMP_F_*
 * @kind: enum npamp_kind
 * @content: enum npamp_content
 * @protocol: the agreement's id.  On send, 0 means the socket's first
 *	agreement, or that of the exchange.
 * @id_len: correlation id.  A request that has none is given one.  Every
 *	received record of an exchange has it; on send, only a request or a
 *	resume needs it, and elsewhere it must be absent or match.
 * @method_len: UTF-8 method; "POST /nlip" for an HTTP request
 * @scope_len: UTF-8 scope of the label
 * @label: enum npamp_effect, as the sender claimed it
 * @effect: received: enum npamp_effect, as the kernel computed it, or 0 for a
 *	message that causes no work.  0 on send.
 * @error: enum npamp_error, in an NPAMP_ERROR or a received NPAMP_CANCEL
 * @reason: received: enum npamp_reason, if the kernel made the record.  0 on
 *	send.
 * @media_len: media type, such as "image/png"; with NPAMP_CONTENT_MEDIA only
 * @reserved: 0
 * @reserved1: 0
 * @cookie: the requester's name for its exchange: chosen in the request,
 *	returned in each record that it receives, and given in each that it
 *	sends.  It is taken until the exchange is over and read.  Cookie 0 may
 *	be shared, and so cannot be cancelled.  0 for a responder.
 * @handle: the responder's name for the exchange: received with the request,
 *	and given in each record that it sends.  Counts up from 1 on a socket,
 *	and so is never reused.  0 for a requester.
 * @event_id: of an event or an end on stream carriage; 0 on send takes the
 *	next.  The cursor of a resume.
 * @timeout_ns: sent with a request or a resume: the time until its outcome is
 *	an error, or 0 for no limit
 * @reserved2: 0
 */
struct npamp_record {
	__u32	len;
	__u16	header_len;
	__u16	flags;
	__u8	kind;
	__u8	content;
	__u16	protocol;
	__u8	id_len;
	__u8	method_len;
	__u8	scope_len;
	__u8	label;
	__u8	effect;
	__u8	error;
	__u16	reason;
	__u8	media_len;
	__u8	reserved;
	__u16	reserved1;
	__aligned_u64 cookie;
	__aligned_u64 handle;
	__aligned_u64 event_id;
	__aligned_u64 timeout_ns;
	__aligned_u64 reserved2;
};

#define NPAMP_ALIGN(len)	(((len) + 7UL) & ~7UL)

/*
 * Why a call was refused or an exchange was ended, with the errno that it
 * gives.  The numbers are stable; new ones are added at the end.
 */
enum npamp_reason {
	NPAMP_R_NONE,

	/* The record */
	NPAMP_R_RECORD_LENGTH,	  /* EINVAL: lengths disagree, or a record is cut */
	NPAMP_R_RECORD_RESERVED,  /* EINVAL: unknown flag, reserved field or tail */
	NPAMP_R_RECORD_KIND,	  /* EINVAL: unknown kind */
	NPAMP_R_RECORD_FIELD,	  /* EINVAL: a field that this message cannot have */
	NPAMP_R_EMPTY,		  /* EINVAL: an empty plain send */
	NPAMP_R_TOO_LARGE,	  /* EMSGSIZE: the frame on the wire would pass the
				   * limit; 1 KiB of headroom always suffices
				   */
	NPAMP_R_BUFFER_SMALL,	  /* EMSGSIZE: receive buffer; the message stays */
	NPAMP_R_CALL_FLAGS,	  /* EOPNOTSUPP: MSG_MORE, splice and their like */

	/* Its carriage */
	NPAMP_R_NO_AGREEMENT,	  /* ENOPROTOOPT: no such agreement, or not on this socket */
	NPAMP_R_TYPE_UNCHECKED,	  /* EPROTO: needs NPAMP_PROTOCOL_CHECKS_TYPE */
	NPAMP_R_TEXT,		  /* EBADMSG: method or scope is not UTF-8 */
	NPAMP_R_CONTENT_TYPE,	  /* EMEDIUMTYPE: not allowed here, or it changed */
	NPAMP_R_METHOD,		  /* EBADRQC: missing, or not allowed here */
	NPAMP_R_AMBIGUOUS,	  /* ENOTUNIQ: on the wire, the payload would read as a
				   * StreamControl or a transport error
				   */
	NPAMP_R_HTTP_OBJECT,	  /* EBADMSG: not a valid HTTP-Carriage Object */
	NPAMP_R_HTTP_MISMATCH,	  /* EBADMSG: the object and the record disagree */
	NPAMP_R_HTTP_FIELDS,	  /* E2BIG: too many or too large header fields */

	/* Safety */
	NPAMP_R_LABEL_TOO_LOW,	  /* EPERM: the label is under the method's floor */
	NPAMP_R_CEILING,	  /* EACCES: the effect is over the receiver's ceiling */
	NPAMP_R_UNLABELLED,	  /* EACCES: the same, because there is no label */

	/* The exchange */
	NPAMP_R_DUPLICATE_ID,	  /* EEXIST: that correlation id is open */
	NPAMP_R_DUPLICATE_COOKIE, /* EALREADY: that cookie is taken */
	NPAMP_R_NO_EXCHANGE,	  /* ENOENT: no open exchange has that name */
	NPAMP_R_TOO_MANY,	  /* ENOBUFS: too many exchanges or protocols */
	NPAMP_R_WRONG_KIND,	  /* EPROTO: not for this role, carriage or state */
	NPAMP_R_EVENT_ORDER,	  /* EILSEQ: ids start at 1 and rise */
	NPAMP_R_STREAM_ENDED,	  /* EBADE: the sender has ended it already */
	NPAMP_R_CANCELLED,	  /* ECANCELED: the other end or the kernel ended it */
	NPAMP_R_RESUME_UNREAD,	  /* EBUSY: the producer has a resume to read */
	NPAMP_R_NOT_RESUMABLE,	  /* ESPIPE: unknown, cancelled or not resumable */
	NPAMP_R_CURSOR,		  /* ERANGE: not below the highest id received */
	NPAMP_R_DEADLINE,	  /* ETIMEDOUT */
	NPAMP_R_AGREEMENT_GONE,	  /* ENOPROTOOPT: it was deleted */

	/* The other end */
	NPAMP_R_PEER_PROTOCOL,	  /* EPROTONOSUPPORT: it does not carry that protocol */
	NPAMP_R_PEER_PLAIN,	  /* EOPNOTSUPP: it would need record mode for this */
	NPAMP_R_PEER_DRAINING,	  /* ESHUTDOWN: it takes no new work */
	NPAMP_R_PEER_CLOSED,	  /* EPIPE on send, ECONNRESET on a plain receive */
	NPAMP_R_SHUT_DOWN,	  /* the same errnos; shutdown() at either end */
	NPAMP_R_PEER_ERROR,	  /* it sent a transport error: EBADMSG,
				   * EPROTONOSUPPORT, EOPNOTSUPP, ECOMM, EACCES or
				   * ESPIPE for codes 1 to 6, on a plain receive
				   */
	NPAMP_R_FOREIGN_ERROR,	  /* EREMOTEIO: it sent its protocol's own error */

	/* Between hosts */
	NPAMP_R_NO_DAEMON,	  /* ENETDOWN: npampd does not run in the namespace */
	NPAMP_R_ADDRESS_UNLISTED, /* EHOSTUNREACH: no peer entry lists the address */
	NPAMP_R_KEY_UNLISTED,	  /* EKEYREJECTED: no peer entry has the other host's key */
	NPAMP_R_WRONG_PEER,	  /* EKEYREJECTED: not the peer of that address or listener */
	NPAMP_R_KEY_REVOKED,	  /* EKEYREVOKED: its key left the peer list */
	NPAMP_R_ALPN,		  /* EPROTONOSUPPORT: the other host does not speak N-PAMP */
	NPAMP_R_HANDSHAKE,	  /* EPROTO: TLS or the N-PAMP handshake failed */
	NPAMP_R_HANDSHAKE_CLOSED, /* ECONNABORTED: it hung up; it may not list our key */
	NPAMP_R_HANDSHAKE_TIME,	  /* ETIMEDOUT */
	NPAMP_R_HANDSHAKES,	  /* ENOBUFS: too many are in progress */
	NPAMP_R_FRAME,		  /* EBADMSG: a frame was forged, replayed, cut or too large */
	NPAMP_R_LINK,		  /* ENOLINK: TCP or TLS failed, or timed out */
	NPAMP_R_TLS_REKEY,	  /* EKEYEXPIRED: never given, since TLS keys are updated */
	NPAMP_R_PEER_DEAF,	  /* ENOBUFS: it provokes answers and reads none */
	NPAMP_R_PEER_EXCLUDED,	  /* ENOPROTOOPT: the agreement is not for that peer */
	NPAMP_R_ENVELOPE,	  /* EBADMSG: it sent a malformed envelope */
	NPAMP_R_NO_MEMORY,	  /* ENOMEM: for input from another host, or output to it */
	NPAMP_R_GENERATION,	  /* EPROTONOSUPPORT: its peer entry pins another one */
	NPAMP_R_UNEXPECTED,	  /* EPROTO: it sent a bad control frame, or one out of turn */
	NPAMP_R_PEER_ABORTED,	  /* ECONNABORTED: it sent a fatal ERROR frame */
	NPAMP_R_REKEY_FLOOD,	  /* EPROTO: it asked for new keys too often */

	/* The operator's policy */
	NPAMP_R_RULE_CEILING,	  /* EACCES: the effect is over a rule's ceiling */
	NPAMP_R_RULE_DENIED,	  /* EACCES: a rule denies the message or the connection */
	NPAMP_R_NAME_RESERVED,	  /* EACCES: the service name is another user's */
	NPAMP_R_RATE,		  /* EDQUOT: a rule's budget is used up for now */
	NPAMP_R_LISTEN_DENIED,	  /* EACCES: a rule keeps that user from offering a service */
	NPAMP_R_UNEXPOSED,	  /* ECONNRESET: the service is no longer exposed here */

	/* What only an application can find, and tell with NPAMP_REPORT */
	NPAMP_R_MESSAGE,	  /* EBADMSG: malformed, or not what its record says */
	NPAMP_R_TARGET,		  /* EACCES: its real target is not the one that was judged */
	NPAMP_R_UNDERLABELLED,	  /* EPERM: the label is under its real effect */
	NPAMP_R_TOOL_CHANGED,	  /* EACCES: the tool is new, or not the one that was pinned */
	NPAMP_R_CALLER,		  /* EACCES: the service does not admit that caller */
	NPAMP_R_GATEWAY,	  /* EACCES: a gateway does not pass that request */
	NPAMP_R_BUSY,		  /* ENOBUFS: the service is at one of its limits */

	/* Between hosts, continued */
	NPAMP_R_KEY_REFUSED,	  /* EKEYREJECTED: the other host hung up on seeing our key */

	__NPAMP_R_COUNT
};

/**
 * struct npamp_refusal - the socket's latest refusal
 * @reason: enum npamp_reason
 * @error: enum npamp_error: what a remote peer would have answered
 * @reserved: 0
 * @flags: NPAMP_F_RETRY_SAFE if the request caused no work
 * @sys_errno: the errno that the call gave
 *
 * Reading it resets it, since a failure that has no reason leaves it alone.
 */
struct npamp_refusal {
	__u16	reason;
	__u8	error;
	__u8	reserved;
	__u16	flags;
	__u16	sys_errno;
};

/**
 * struct npamp_report - an application's refusal, for the operator's history
 * @reason: enum npamp_reason
 * @flags: NPAMP_REPORT_OWN if the sender is this socket's own user, as for an ingress.
 *	Otherwise it is the other end, which only an accepted socket may name.
 * @kind: enum npamp_kind, or 0 for a refused connection
 * @label: enum npamp_effect, as claimed
 * @effect: enum npamp_effect, as the application found it; or 0
 * @method_len: of @method
 * @target_len: of @target
 * @method: kept up to any "?"
 * @target: the real one, likewise
 */
struct npamp_report {
	__u16	reason;
	__u8	flags;
	__u8	kind;
	__u8	label;
	__u8	effect;
	__u8	method_len;
	__u8	target_len;
	char	method[256];
	char	target[256];
};

#define NPAMP_REPORT_OWN	0x1

#endif /* _UAPI_LINUX_NPAMP_H */
