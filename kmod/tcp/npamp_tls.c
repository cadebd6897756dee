// SPDX-License-Identifier: GPL-2.0
/* Section numbers are those of RFC 8446. */

#include <crypto/aes.h>
#include <linux/sched.h>
#include <linux/uio.h>
#include <net/tcp.h>

#include "proto/npamp_limits.h"
#include "tcp/npamp_tls.h"

static_assert(NPAMP_TLS_TAG == NPAMP_FRAME_TAG);

static const struct npamp_suite tls_suite = { "tls13 ", AES_KEYSIZE_128, NPAMP_TLS_HEADER };
static const struct npamp_span update_message = NPAMP_SPAN(NPAMP_TLS_UPDATE_MESSAGE);
static const struct npamp_span close_alert = NPAMP_SPAN(NPAMP_TLS_CLOSE_NOTIFY);

void npamp_tls_init(struct npamp_tls *tls, const struct npamp_tls_setup *setup, bool client)
{
	memcpy(tls->tx.secret, setup->tx_secret, NPAMP_SECRET_SIZE);
	memcpy(tls->rx.secret, setup->rx_secret, NPAMP_SECRET_SIZE);
	tls->tx.seq = setup->tx_seq;
	tls->rx.seq = setup->rx_seq;
	tls->update_owed = setup->update_owed;
	tls->parser.client = client;
}

void npamp_tls_erase(struct npamp_tls *tls)
{
	npamp_aead_erase(&tls->tx.aead);
	npamp_aead_erase(&tls->rx.aead);
	memzero_explicit(tls, sizeof(*tls));
}

static int prepare_tls_key(struct npamp_tls_key *key)
{
	return key->aead.state ? 0 : npamp_aead_set_secret(&key->aead, &tls_suite, key->secret);
}

/* Section 7.2 */
static noinline int update_key(struct npamp_tls_key *key)
{
	key->seq = 0;
	/* One read can hold thousands of updates. */
	cond_resched();
	return npamp_expand_label(&tls_suite, key->secret, "traffic upd", (struct npamp_span){},
				  key->secret, NPAMP_SECRET_SIZE) ?:
	       npamp_aead_set_secret(&key->aead, &tls_suite, key->secret);
}

/* Make a record around @content, and leave it in @tls->unsent. */
static int seal_record(struct npamp_tls *tls, enum npamp_tls_type type, u8 *content, size_t len)
{
	u8 *header = content - NPAMP_TLS_HEADER;

	npamp_tls_write_header(header, len);
	content[len] = type;
	tls->unsent = (struct kvec){ header, NPAMP_TLS_HEADER + len + NPAMP_TLS_TRAILER };
	/* A record uses its key for at most two more blocks than its content. */
	tls->tx_octets += len + 2 * AES_BLOCK_SIZE;
	return prepare_tls_key(&tls->tx) ?:
	       npamp_aead_seal(&tls->tx.aead, tls->tx.seq++, content, len + 1);
}

static int seal_own(struct npamp_tls *tls, enum npamp_tls_type type, struct npamp_span content)
{
	tls->data_len = 0;
	memcpy(tls->own + NPAMP_TLS_HEADER, content.data, content.len);
	return seal_record(tls, type, tls->own + NPAMP_TLS_HEADER, content.len);
}

/*
 * Section 4.6.3.  An update that the peer asked for is due only before our next
 * data, so any number of requests cost one record.
 */
static bool update_is_due(const struct npamp_tls *tls)
{
	return READ_ONCE(tls->update_owed) ||
	       tls->tx_octets >> 20 >= READ_ONCE(npamp_limits.tls_key_mib);
}

static noinline int seal_tls_update(struct npamp_tls *tls)
{
	int err;

	WRITE_ONCE(tls->update_owed, false);
	err = seal_own(tls, NPAMP_TLS_HANDSHAKE, update_message);
	tls->tx_octets = 0;
	return err ?: update_key(&tls->tx);
}

/* Where several records are needed, the short one goes first, and leaves the rest aligned. */
static size_t next_record_len(const u8 *data, size_t len)
{
	size_t first = len % NPAMP_TLS_MAX_CONTENT;

	if (len <= NPAMP_TLS_MAX_CONTENT)
		return len;
	if (!npamp_aead_padding(data))
		return NPAMP_TLS_MAX_CONTENT;
	first += npamp_aead_padding(data + first);
	return first <= NPAMP_TLS_MAX_CONTENT ? first : first - NPAMP_AEAD_ALIGN;
}

static int seal_data(struct npamp_tls *tls, u8 *data, size_t len)
{
	tls->data_len = next_record_len(data, len);
	memcpy(tls->displaced, data + tls->data_len, NPAMP_TLS_TRAILER);
	return seal_record(tls, NPAMP_TLS_APPLICATION_DATA, data, tls->data_len);
}

/* A caller must never take a failure to seal for one that passes, and send what is unsealed. */
static int seal_error(int err)
{
	return err == -ENOMEM ? err : -EIO;
}

/* Returns 0 once TCP has the whole record. */
static int send_record(struct npamp_tls *tls, struct socket *sock, bool more)
{
	struct kvec *unsent = &tls->unsent;

	while (unsent->iov_len) {
		struct msghdr msg = { .msg_flags = MSG_DONTWAIT | MSG_NOSIGNAL };
		int sent;

		msg.msg_flags |= more ? MSG_MORE : 0;
		sent = kernel_sendmsg(sock, &msg, unsent, 1, unsent->iov_len);
		if (sent <= 0)
			return sent ?: -EAGAIN;
		unsent->iov_base += sent;
		unsent->iov_len -= sent;
	}
	return 0;
}

/**
 * npamp_tls_send() - seal one record and give it to TCP
 * @tls: the connection's state
 * @sock: its socket
 * @data: the octets to send, which are encrypted in place
 * @len: their count
 *
 * The header overwrites the NPAMP_TLS_HEADER octets before @data, and the
 * NPAMP_TLS_TRAILER octets after its end must exist.  After -EAGAIN the next
 * call must have the same arguments.  No call may follow any other error.
 *
 * Return: how many octets have left, which is 0 after a KeyUpdate; or an errno.
 */
int npamp_tls_send(struct npamp_tls *tls, struct socket *sock, u8 *data, size_t len)
{
	int err = 0;

	if (!tls->unsent.iov_len)
		err = update_is_due(tls) ? seal_tls_update(tls) : seal_data(tls, data, len);
	err = err ? seal_error(err) : send_record(tls, sock, tls->data_len < len);
	if (err)
		return err;
	if (tls->data_len)
		memcpy(data + tls->data_len, tls->displaced, NPAMP_TLS_TRAILER);
	return tls->data_len;
}

/* Call it after the last data, and again after -EAGAIN. */
int npamp_tls_send_close(struct npamp_tls *tls, struct socket *sock)
{
	int err = 0;

	if (!tls->close_sealed)
		err = seal_own(tls, NPAMP_TLS_ALERT, close_alert);
	tls->close_sealed = true;
	return err ? seal_error(err) : send_record(tls, sock, false);
}

/* Open the record whose body is at @in->data, and pass over the application data in it. */
static int open_record(struct npamp_tls *tls, struct npamp_tls_input *in)
{
	struct npamp_span inner = { in->data, npamp_tls_held(tls) - NPAMP_TLS_TAG };
	u8 *header = in->data - NPAMP_TLS_HEADER, displaced[NPAMP_TLS_HEADER];
	int err;

	tls->received = 0;
	memcpy(displaced, header, NPAMP_TLS_HEADER);
	memcpy(header, tls->header, NPAMP_TLS_HEADER);
	err = prepare_tls_key(&tls->rx) ?:
	      npamp_aead_open(&tls->rx.aead, tls->rx.seq++, in->data, inner.len, in->data);
	memcpy(header, displaced, NPAMP_TLS_HEADER);
	if (err)
		return err == -EBADMSG ? -EPROTO : err;

	switch (npamp_tls_parse(&tls->parser, &inner)) {
	case NPAMP_TLS_DATA:
		in->data += inner.len;
		return 0;
	case NPAMP_TLS_KEY_UPDATE_REQUESTED:
		WRITE_ONCE(tls->update_owed, true);
		fallthrough;
	case NPAMP_TLS_KEY_UPDATE:
		return update_key(&tls->rx);
	case NPAMP_TLS_CLOSED:
		return -ESHUTDOWN;
	default:
		return -EPROTO;
	}
}

/* Take up to @len octets of the current record's header or body.  Returns how many, or an errno. */
static int copy_record_part(struct npamp_tls *tls, const struct npamp_tls_input *in,
			    const struct sk_buff *skb, unsigned int offset, size_t len)
{
	bool in_header = tls->received < NPAMP_TLS_HEADER;
	u8 *to = in_header ? tls->header + tls->received : in->data + npamp_tls_held(tls);

	if (in_header)
		len = min_t(size_t, len, NPAMP_TLS_HEADER - tls->received);
	else
		len = min3(len, (size_t)(tls->record_size - tls->received), (size_t)(in->end - to));
	if (skb_copy_bits(skb, offset, to, len))
		return -EFAULT;
	tls->received += len;
	if (!in_header || tls->received < NPAMP_TLS_HEADER)
		return len;
	tls->record_size = npamp_tls_record_size(tls->header);
	return tls->record_size ? len : -EPROTO;
}

struct tls_read {
	struct npamp_tls *tls;
	struct npamp_tls_input *in;
	size_t opened;		/* the size of the records so far */
};

/* The actor for tcp_read_sock().  It clears @desc->count when the read is to end. */
static __flatten int take_segment(read_descriptor_t *desc, struct sk_buff *skb, unsigned int offset,
				  size_t len)
{
	struct tls_read *read = desc->arg.data;
	struct npamp_tls *tls = read->tls;
	size_t used = 0;

	while (used < len && desc->count) {
		int part = copy_record_part(tls, read->in, skb, offset + used, len - used);

		if (part <= 0) {
			desc->error = part;
			desc->count = 0;
			break;
		}
		used += part;
		if (tls->received < NPAMP_TLS_HEADER || tls->received < tls->record_size)
			continue;
		read->opened += tls->record_size;
		desc->error = open_record(tls, read->in);
		if (desc->error || read->opened >= NPAMP_TLS_READ_STEP)
			desc->count = 0;
	}
	return used;
}

/* Why tcp_read_sock() has run out of octets, in the order in which recvmsg() would look. */
static int why_drained(struct sock *sk)
{
	/* It never reads past urgent data, for which TLS has no use. */
	if (tcp_sk(sk)->urg_data)
		return -EPROTO;
	if (sock_flag(sk, SOCK_DONE))
		return -ENODATA;
	if (sk->sk_err)
		return sock_error(sk);
	if (sk->sk_shutdown & RCV_SHUTDOWN)
		return -ENODATA;
	return sk->sk_state == TCP_CLOSE ? -ENOTCONN : -EAGAIN;
}

/**
 * npamp_tls_receive() - take records from TCP and open them
 * @tls: the connection's state
 * @sock: its socket
 * @in: where their application data goes, which is then passed over
 *
 * Each record's body is copied to where its data belongs and opened there, so the
 * data of successive records is contiguous without being moved.  A read ends with
 * the record that brings it to NPAMP_TLS_READ_STEP octets, or when @in is full.
 *
 * Return: 0 if TCP may have more, -EAGAIN if it has none for now, or why none will
 * come: -ENODATA for TCP's end of file, -ESHUTDOWN for close_notify, -EPROTO for an
 * error alert or a bad record, or another errno.  No call may follow those.  There
 * may be data in every case.
 */
int npamp_tls_receive(struct npamp_tls *tls, struct socket *sock, struct npamp_tls_input *in)
{
	struct tls_read read = { tls, in };
	read_descriptor_t desc = { .arg.data = &read, .count = 1 };
	struct sock *sk = sock->sk;

	sock_rps_record_flow(sk);
	lock_sock(sk);
	tcp_read_sock(sk, &desc, take_segment);
	if (!desc.error && (desc.count || skb_queue_empty(&sk->sk_receive_queue)))
		desc.error = why_drained(sk);
	release_sock(sk);
	return desc.error;
}
