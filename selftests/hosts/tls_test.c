// SPDX-License-Identifier: GPL-2.0
/* The module's TLS records, against OpenSSL's and against records made by hand. */
#include <sys/epoll.h>
#include <openssl/evp.h>

#include "lib/fixture.h"

#define MAX_INNER	(16384 + 1)

/* TLS is the same in both generations, so these run in one. */
HOST_FIXTURE(roles)
FIXTURE_VARIANT_ADD(roles, server) { 3 };
FIXTURE_VARIANT_ADD(roles, client) { 3, true };

static struct tls *const tls = &line.peer.session.tls;
static u8 record[5 + MAX_INNER + 1 + 16];

/*
 * Seals @inner in @record as the peer's next, and returns the size.  OpenSSL
 * cannot send after that, since it has not counted the record.
 */
static size_t seal_record(const void *inner, size_t len)
{
	/* RFC 8446, 7.3: HkdfLabel, whose empty context is the string's NUL. */
	static const char key_label[] = "\0\x10\x09tls13 key", iv_label[] = "\0\x0c\x08tls13 iv";
	EVP_CIPHER_CTX *ctx = EVP_CIPHER_CTX_new();
	u8 key[16], iv[12], nonce[12];
	int n;

	hkdf_expand(tls->tx.secret, key_label, sizeof(key_label), key, sizeof(key));
	hkdf_expand(tls->tx.secret, iv_label, sizeof(iv_label), iv, sizeof(iv));
	npamp_frame_nonce(nonce, iv, tls->tx.records++);
	put_unaligned_be16(len + 16, mempcpy(record, "\x17\x03\x03", 3));
	EVP_EncryptInit(ctx, EVP_aes_128_gcm(), key, nonce);
	EVP_EncryptUpdate(ctx, NULL, &n, record, 5);
	EVP_EncryptUpdate(ctx, record + 5, &n, inner, len);
	EVP_EncryptFinal(ctx, NULL, &n);
	EVP_CIPHER_CTX_ctrl(ctx, EVP_CTRL_AEAD_GET_TAG, 16, record + 5 + len);
	EVP_CIPHER_CTX_free(ctx);
	return 5 + len + 16;
}

static bool send_octets(const void *octets, size_t len)
{
	return BIO_write(SSL_get_wbio(tls->ssl), octets, len) == len && peer_flush(peer, 0);
}

/* Inner plaintexts in hex, with a comma between one record and the next. */
static bool send_records(const char *list)
{
	char *rest = strdupa(list);
	u8 inner[64];

	while (rest)
		if (!send_octets(record, seal_record(inner, cbor_build(inner, strsep(&rest, ",")))))
			return false;
	return true;
}

/* A notification in a record that is padded to an inner plaintext of @size. */
static size_t seal_note(size_t size)
{
	size_t len = peer_seal_msg(peer, MSG(NOTIFY, .data = "by hand"));
	u8 inner[MAX_INNER + 1] = {};

	*(u8 *)mempcpy(inner, peer->wire, len) = SSL3_RT_APPLICATION_DATA;
	return seal_record(inner, size ?: len + 1);
}

static bool note_passes(size_t size)
{
	return send_octets(record, seal_note(size)) &&
	       app_gets(line.app, MSG(NOTIFY, .data = "by hand"));
}

static bool update_key(int type)
{
	return SSL_key_update(tls->ssl, type) && SSL_do_handshake(tls->ssl) == 1 &&
	       peer_flush(peer, 0);
}

/* Whether the host's key differs from what it was at the last call. */
static bool host_key_changed(void)
{
	static u8 last[HASH_SIZE];
	bool changed = memcmp(last, tls->rx.secret, HASH_SIZE);

	memcpy(last, tls->rx.secret, HASH_SIZE);
	return changed;
}

TEST_F(roles, peer_updates_its_key)
{
	CONNECT();
	host_key_changed();
	for (int i = 0; i < 3; i++)
		ASSERT_TRUE(update_key(SSL_KEY_UPDATE_NOT_REQUESTED) && link_works(&line));
	EXPECT_FALSE(host_key_changed());
}

TEST_F(roles, peer_asks_for_an_update)
{
	CONNECT();
	host_key_changed();
	for (int i = 0; i < 200; i++)
		ASSERT_TRUE(update_key(SSL_KEY_UPDATE_REQUESTED));
	SETTLED();
	EXPECT_TRUE(host_key_changed());
	EXPECT_EQ(1, tls->rx.records);
	ASSERT_TRUE(link_works(&line));
	EXPECT_FALSE(host_key_changed());
}

/* The daemon follows it, and as a server leaves the answer to the module. */
TEST_F(roles, update_during_the_inner_handshake)
{
	ASSERT_TRUE(link_begin(&line));
	if (!line.host_dials)
		ASSERT_TRUE(peer_shake_half(peer));
	while (!SSL_is_init_finished(tls->ssl) && SSL_do_handshake(tls->ssl) <= 0)
		ASSERT_TRUE(peer_flush(peer, 0) && becomes(peer->fd, POLLIN, PATIENCE_MS));
	host_key_changed();
	ASSERT_TRUE(update_key(SSL_KEY_UPDATE_REQUESTED));
	ASSERT_TRUE(peer_shake(peer) && link_finish(&line) && link_works(&line));
	EXPECT_TRUE(host_key_changed());
}

/* Each frame is larger than TCP's buffers, so records leave in parts. */
TEST_F(roles, used_up_key_is_updated)
{
	const struct msg *note = MSG(NOTIFY, .data = noise(600000, 1), .size = 600000);
	int updates = 0;

	ASSERT_LT(0, change_limit("tls_key_mib", 1));
	ASSERT_TRUE(small_tcp_buffers());
	CONNECT();
	host_key_changed();
	APP_SENDS(REQUEST, .cookie = 1, .id = "open");
	PEER_GETS(REQUEST, .id = "open");
	for (int i = 0; i < 6; i++) {
		ASSERT_TRUE(app_sends(line.app, note) && peer_gets(peer, note));
		updates += host_key_changed();
	}
	EXPECT_EQ(3, updates);
	PEER_SENDS(RESPONSE, .id = "open", .data = "late");
	APP_GETS(RESPONSE, .cookie = 1, .data = "late");
}

TEST_F(roles, closing_sends_close_notify)
{
	CONNECT();
	close(line.app);
	ASSERT_TRUE(peer_sees_end(peer));
	EXPECT_TRUE(SSL_get_shutdown(tls->ssl) & SSL_RECEIVED_SHUTDOWN);
}

/* Frames, records, padding and TCP's segments all end in different places. */
TEST_F(newest, random_records)
{
	static const size_t limits[] = { 40, 700, 20000, 300000 };

	srandom(test_seed());
	CONNECT();
	for (int round = 0; round < 24; round++) {
		size_t limit = limits[round % ARRAY_SIZE(limits)];
		struct msg notes[3];

		peer->holding = true;
		for (struct msg *note = notes; note < notes + ARRAY_SIZE(notes); note++) {
			*note = *MSG(NOTIFY, .size = 1 + random() % limit);
			note->data = noise(note->size, random());
			peer->record = 1 + limit / 50 + random() % limit;
			ASSERT_TRUE(SSL_set_block_padding(tls->ssl, random() % 600));
			if (random() % 3 == 0)
				ASSERT_TRUE(SSL_key_update(tls->ssl, random() % 2));
			ASSERT_TRUE(peer_send(peer, note));
		}
		peer->segment = 1 + limit / 20 + random() % (limit / 10);
		ASSERT_EQ(0, set_option(line.app, SOL_SOCKET, SO_RCVBUFFORCE, 4 << 20));
		ASSERT_TRUE(peer_flush(peer, 0));
		for (struct msg *note = notes; note < notes + ARRAY_SIZE(notes); note++)
			ASSERT_TRUE(app_gets(line.app, note));
	}
	peer->holding = false;
	peer->record = 0;
	EXPECT_TRUE(link_works(&line));
}

/* Around each size at which the sender cuts its records, or the receiver grows its buffer, anew. */
TEST_F(newest, frames_of_awkward_sizes)
{
	static const size_t sizes[] = { 8192, 16384, 32768, 131072 };

	CONNECT();
	for (const size_t *size = sizes; size < sizes + ARRAY_SIZE(sizes); size++) {
		for (size_t len = *size - 260; len < *size + 60; len += 29) {
			const struct msg *note = MSG(NOTIFY, .data = noise(len, len), .size = len);

			ASSERT_TRUE(app_sends(line.app, note) && peer_gets(peer, note));
			ASSERT_TRUE(peer_send(peer, note) && app_gets(line.app, note));
		}
	}
}

/* A poller opens the frames itself, so it is woken for those too that hold no message. */
TEST_F(newest, poller_sees_only_messages)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	int epoll = epoll_create1(0);

	CONNECT();
	ASSERT_EQ(0, epoll_ctl(epoll, EPOLL_CTL_ADD, line.app, &event));
	for (int i = 0; i < 20; i++) {
		ASSERT_TRUE(update_key(SSL_KEY_UPDATE_NOT_REQUESTED));
		ASSERT_EQ(0, epoll_wait(epoll, &event, 1, 0));
		/* This needs the host's answer while the application makes no call. */
		ASSERT_TRUE(i % 2 || peer_settles(peer));
		PEER_SENDS(NOTIFY, .data = "for you");
		ASSERT_EQ(1, epoll_wait(epoll, &event, 1, PATIENCE_MS));
		APP_GETS(NOTIFY, .data = "for you");
	}
}

TEST_F(newest, records_that_hold_no_data)
{
	static const char update[] = "\0\x20\x11tls13 traffic upd";

	line.host_dials = true;
	CONNECT();
	ASSERT_TRUE(note_passes(0) && note_passes(MAX_INNER));
	/* No data, the same with padding, and user_canceled. */
	ASSERT_TRUE(send_records("17, 17 0000, 015a 15") && note_passes(0));
	/* Three tickets, of which the last spans four records. */
	ASSERT_TRUE(send_records("04000001 aa  04000002 1800  04 16, 0000 16, 03 18 16, 0000 16"));
	ASSERT_TRUE(note_passes(0));
	/* A KeyUpdate that follows a ticket and spans two records. */
	ASSERT_TRUE(send_records("04000001 aa  180000 16, 01 00 16"));
	ASSERT_TRUE(hkdf_expand(tls->tx.secret, update, sizeof(update), tls->tx.secret, HASH_SIZE));
	tls->tx.records = 0;
	EXPECT_TRUE(note_passes(0));
}

static bool replayed(void)
{
	return send_octets(record, 5 + get_unaligned_be16(record + 3));
}

static bool skipped(void)
{
	tls->tx.records++;
	return send_octets(record, seal_note(0));
}

static bool padded_too_far(void)
{
	return send_octets(record, seal_note(MAX_INNER + 1));
}

/* The header alone must be enough. */
static bool too_long(void)
{
	return send_octets("\x17\x03\x03\xff\xff", 5);
}

static bool too_short(void)
{
	return send_octets("\x17\x03\x03\x00\x10", 5);
}

static bool close_notify_in_the_clear(void)
{
	return send_octets("\x15\x03\x03\x00\x02\x01\x00", 7);
}

static bool cut_short(void)
{
	return send_octets(record, seal_note(0) - 1) && !shutdown(peer->fd, SHUT_WR);
}

static bool urgent_data(void)
{
	return send(peer->fd, "!", 1, MSG_OOB) == 1;
}

static bool data_after_close_notify(void)
{
	return send_records("0100 15") && send_octets(record, seal_note(0));
}

#define BY(act, reason)		{ #act, NPAMP_R_##reason, act }
#define BAD(records)		{ records, NPAMP_R_LINK }

TEST_F_TIMEOUT(newest, alerts_and_bad_records_end_the_association, 300)
{
	static const struct row {
		const char *text;
		int reason;
		bool (*act)(void);
		bool host_dials;
	} rows[] = {
		BY(replayed, LINK),
		BY(skipped, LINK),
		BY(padded_too_far, LINK),
		BY(too_long, LINK),
		BY(too_short, LINK),
		BY(close_notify_in_the_clear, LINK),
		BY(urgent_data, LINK),
		BY(cut_short, FRAME),
		BY(data_after_close_notify, PEER_CLOSED),
		BAD("0250 15"),			/* internal_error */
		BAD("0150 15"),			/* the same as a warning */
		BAD("01 15"),			/* half an alert */
		BAD("0000"),			/* no content type */
		BAD("01 14"),			/* change_cipher_spec */
		BAD("16"),			/* an empty part of a handshake message */
		BAD("04000001 aa 16"),		/* a ticket from a client */
		BAD("18000001 02 16"),		/* neither kind of KeyUpdate */
		BAD("18000002 0000 16"),	/* one that is too long */
		BAD("18000001 00 18 16"),	/* one that does not end its record */
		BAD("1800 16, 17"),		/* data inside one */
		{ "0d000001 00 16", NPAMP_R_LINK, NULL, true },	/* CertificateRequest */
	};

	for (const struct row *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
		line.host_dials = row->host_dials;
		CONNECT();
		ASSERT_TRUE(link_open_exchanges(&line));
		ASSERT_TRUE(send_octets(record, seal_note(0)));
		EXPECT_TRUE((row->act ? row->act() : send_records(row->text)) &&
			    app_gets(line.app, MSG(NOTIFY, .data = "by hand")) &&
			    link_exchanges_end(&line, row->reason))
			TH_LOG("row: %s", row->text);
		link_close(&line);
	}
}

TEST_HARNESS_MAIN
