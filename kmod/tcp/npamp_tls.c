// SPDX-License-Identifier: GPL-2.0
/* Section numbers are those of RFC 8446. */

#include <crypto/aes.h>
#include <linux/sched.h>
#include <linux/uio.h>

#include "proto/npamp_limits.h"
#include "tcp/npamp_tls.h"

static_assert(NPAMP_TLS_TAG == NPAMP_FRAME_TAG);

static const struct npamp_suite suite = { "tls13 ", AES_KEYSIZE_128, NPAMP_TLS_HEADER };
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

static int prepare_key(struct npamp_tls_key *key)
{
	return key->aead.request ? 0 : npamp_aead_set_secret(&key->aead, &suite, key->secret);
}

/* Section 7.2 */
static int update_key(struct npamp_tls_key *key)
{
	key->seq = 0;
	/* One read can hold thousands of updates. */
	cond_resched();
	return npamp_expand_label(&suite, key->secret, "traffic upd", (struct npamp_span){},
				  key->secret, NPAMP_SECRET_SIZE) ?:
	       npamp_aead_set_secret(&key->aead, &suite, key->secret);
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
	return prepare_key(&tls->tx) ?:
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

static int seal_key_update(struct npamp_tls *tls)
{
	int err;

	WRITE_ONCE(tls->update_owed, false);
	err = seal_own(tls, NPAMP_TLS_HANDSHAKE, update_message);
	tls->tx_octets = 0;
	return err ?: update_key(&tls->tx);
}

static int seal_data(struct npamp_tls *tls, u8 *data, size_t len)
{
	tls->data_len = min_t(size_t, len, NPAMP_TLS_MAX_CONTENT);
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
		err = update_is_due(tls) ? seal_key_update(tls) : seal_data(tls, data, len);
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

/**
 * npamp_tls_open() - open one record in place
 * @tls: the connection's state
 * @record: octets from TCP, which begin with a record
 * @len: their count
 * @data: becomes the application data in that record, which may be none
 *
 * Return: the record's size, or 0 if only part of it is there.  -ESHUTDOWN means
 * close_notify, and -EPROTO an error alert or a bad record.  No call may follow
 * an error.
 */
int npamp_tls_open(struct npamp_tls *tls, u8 *record, size_t len, struct npamp_span *data)
{
	u8 *inner = record + NPAMP_TLS_HEADER;
	size_t size;
	int err;

	if (len < NPAMP_TLS_HEADER)
		return 0;
	size = npamp_tls_record_size(record);
	if (!size || size > len)
		return size ? 0 : -EPROTO;

	*data = (struct npamp_span){ inner, size - NPAMP_TLS_HEADER - NPAMP_TLS_TAG };
	err = prepare_key(&tls->rx) ?:
	      npamp_aead_open(&tls->rx.aead, tls->rx.seq++, inner, data->len, inner);
	if (err)
		return err == -EBADMSG ? -EPROTO : err;

	switch (npamp_tls_parse(&tls->parser, data)) {
	case NPAMP_TLS_DATA:
		return size;
	case NPAMP_TLS_KEY_UPDATE_REQUESTED:
		WRITE_ONCE(tls->update_owed, true);
		fallthrough;
	case NPAMP_TLS_KEY_UPDATE:
		return update_key(&tls->rx) ?: size;
	case NPAMP_TLS_CLOSED:
		return -ESHUTDOWN;
	default:
		return -EPROTO;
	}
}
