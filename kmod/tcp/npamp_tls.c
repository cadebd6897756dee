// SPDX-License-Identifier: GPL-2.0

#include <net/tcp.h>
#include <net/tls.h>

#include "tcp/npamp_tls.h"

/* RFC 8446, sections 4, 5.1 and 6 */
#define RECORD_ALERT		21
#define RECORD_HANDSHAKE	22
#define RECORD_DATA		23
#define ALERT_WARNING		1
#define ALERT_CLOSE_NOTIFY	0
#define HANDSHAKE_KEY_UPDATE	24

#define SEND_FLAGS		(MSG_DONTWAIT | MSG_NOSIGNAL)

union record_type {
	struct cmsghdr cmsg;
	u8 space[CMSG_SPACE(sizeof(u8))];
};

/* Once it is on in both directions, nothing can turn it off. */
bool npamp_tls_is_on(struct socket *sock)
{
	const struct tcp_ulp_ops *ulp;
	struct sock *sk = sock->sk;
	bool on;

	lock_sock(sk);
	ulp = inet_csk(sk)->icsk_ulp_ops;
	on = ulp && !strcmp(ulp->name, "tls") && tls_get_ctx(sk)->tx_conf != TLS_BASE &&
	     tls_get_ctx(sk)->rx_conf != TLS_BASE;
	release_sock(sk);
	return on;
}

static int send_copy(struct socket *sock, struct msghdr *msg, void *data, size_t len)
{
	struct kvec vec = { .iov_base = data, .iov_len = len };

	msg->msg_flags = SEND_FLAGS;
	return kernel_sendmsg(sock, msg, &vec, 1, len);
}

/*
 * kTLS encrypts straight from the pages, and is done with their contents when it
 * returns.  Older ones do not wait for an asynchronous cipher if a later record
 * of the call fails, so a call has only one.
 */
static int send_pages(struct socket *sock, struct msghdr *msg, void *data, size_t len)
{
	struct bio_vec vec = {
		.bv_page = virt_to_page(data), .bv_len = len, .bv_offset = offset_in_page(data)
	};

	msg->msg_flags = SEND_FLAGS;
	iov_iter_bvec(&msg->msg_iter, ITER_SOURCE, &vec, 1,
		      min_t(size_t, len, TLS_MAX_PAYLOAD_SIZE));
	return sock_sendmsg(sock, msg);
}

int npamp_tls_send(struct socket *sock, void *data, size_t len)
{
	bool paged = !is_vmalloc_addr(data) && sendpage_ok(virt_to_page(data));
	struct msghdr msg = {};

	return (paged ? send_pages : send_copy)(sock, &msg, data, len) ?: -EAGAIN;
}

int npamp_tls_send_close(struct socket *sock)
{
	u8 alert[] = { ALERT_WARNING, ALERT_CLOSE_NOTIFY };
	union record_type type = {};
	struct msghdr msg = { .msg_control = &type, .msg_controllen = sizeof(type) };

	type.cmsg.cmsg_len = CMSG_LEN(sizeof(u8));
	type.cmsg.cmsg_level = SOL_TLS;
	type.cmsg.cmsg_type = TLS_SET_RECORD_TYPE;
	type.space[CMSG_LEN(0)] = RECORD_ALERT;
	return min(send_copy(sock, &msg, alert, sizeof(alert)), 0);
}

/* kTLS takes records that TCP has no room for.  Without the socket's lock this is a hint. */
bool npamp_tls_holds_output(struct socket *sock)
{
	return READ_ONCE(tls_get_ctx(sock->sk)->partially_sent_record);
}

/* Have it offer them to TCP again. */
void npamp_tls_nudge(struct socket *sock)
{
	lock_sock(sock->sk);
	sock->sk->sk_write_space(sock->sk);
	release_sock(sock->sk);
}

/* A FIN would overtake them. */
bool npamp_tls_is_flushed(struct socket *sock)
{
	bool flushed;

	lock_sock(sock->sk);
	flushed = !npamp_tls_holds_output(sock);
	release_sock(sock->sk);
	return flushed;
}

/* Roughly how much a read could give.  kTLS leaves most records in TCP's queue. */
size_t npamp_tls_arrived(struct socket *sock)
{
	const struct tcp_sock *tp = tcp_sk(sock->sk);

	return max_t(s32, READ_ONCE(tp->rcv_nxt) - READ_ONCE(tp->copied_seq), 0);
}

/* After a short read: would another give anything but -EAGAIN? */
bool npamp_tls_has_more(struct socket *sock)
{
	struct sock *sk = sock->sk;

	return sk_is_readable(sk) || READ_ONCE(sk->sk_err) ||
	       (READ_ONCE(sk->sk_shutdown) & RCV_SHUTDOWN);
}

/*
 * Returns octets of data, 0 at a clean end, or an errno.  -EINTR means a record
 * that holds none, such as a ticket.  -EKEYEXPIRED means a KeyUpdate, which
 * kTLS cannot follow.
 */
int npamp_tls_receive(struct socket *sock, void *data, size_t len)
{
	struct kvec vec = { .iov_base = data, .iov_len = len };
	union record_type type = {};
	struct msghdr msg = { .msg_control = &type, .msg_controllen = sizeof(type) };
	const u8 *record = data;
	int got;

	got = kernel_recvmsg(sock, &msg, &vec, 1, len, MSG_DONTWAIT);
	if (got == -ERESTARTSYS || (!got && type.cmsg.cmsg_len))
		return -EINTR;
	if (got <= 0)
		return got;

	switch (type.space[CMSG_LEN(0)]) {
	case RECORD_DATA:
		return got;
	case RECORD_HANDSHAKE:
		return record[0] == HANDSHAKE_KEY_UPDATE ? -EKEYEXPIRED : -EINTR;
	case RECORD_ALERT:
		if (got == 2 && record[1] == ALERT_CLOSE_NOTIFY)
			return 0;
	}
	return -EPROTO;
}
