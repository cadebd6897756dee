// SPDX-License-Identifier: GPL-2.0
/* The N-PAMP handshake's state machine, with both ends in memory. */
#include <kselftest_harness.h>
#include <openssl/evp.h>

#include "kernel/lib/record.h"
#include "kernel/lib/util.h"
#include "npampd/handshake.h"
#include "npampd/keys.h"

/* Offsets in a HELLO frame and in an AUTH frame. */
#define PROFILE_AT	40
#define KEM_AT		45
#define SIGNATURE_AT	51
#define AEAD_AT		57
#define KEM_VALUE_AT	63
#define KEY_AT		40
#define SCHEME_AT	76
#define FINISHED_AT	146

static struct handshake client, server;
static EVP_PKEY *client_key, *server_key;

static void start(void)
{
	handshake_end(&client);
	handshake_end(&server);
	handshake_start(&client, npamp_generations, client_key, false);
	handshake_start(&server, npamp_generations, server_key, true);
}

/* Returns how many octets @to took. */
static size_t deliver_by(struct handshake *from, struct handshake *to, size_t step)
{
	size_t at = 0;

	while (at < from->out_len && handshake_wants(to))
		at += handshake_feed(to, from->out + at,
				     from->out_len - at < step ? from->out_len - at : step);
	from->out_len = 0;
	return at;
}

static size_t deliver(struct handshake *from, struct handshake *to)
{
	return deliver_by(from, to, SIZE_MAX);
}

/* The three flights: CLIENT_HELLO, both frames of the server, CLIENT_AUTH. */
static void fly(int first, int last)
{
	for (int flight = first; flight <= last; flight++) {
		if (flight == 2) {
			deliver(&server, &client);
			handshake_admit(&client);
		} else {
			deliver(&client, &server);
			handshake_admit(&server);
		}
	}
}

static bool agreed(void)
{
	static const u8 zeros[HASH_SIZE];

	return client.state == HANDSHAKE_DONE && server.state == HANDSHAKE_DONE &&
	       !memcmp(client.master, server.master, HASH_SIZE) &&
	       memcmp(client.master, zeros, HASH_SIZE);
}

static bool failed_with(const struct handshake *hs, const char *words)
{
	return (hs->state == HANDSHAKE_FAILED && strstr(hs->error, words) && !hs->out_len) ||
	       complain("state %d, \"%s\", not \"%s\"", hs->state, hs->error ?: "", words);
}

static bool is_key_of(const u8 *key, EVP_PKEY *owner)
{
	u8 public_key[NPAMP_KEY_SIZE];
	size_t len = sizeof(public_key);

	return EVP_PKEY_get_raw_public_key(owner, public_key, &len) &&
	       !memcmp(key, public_key, len);
}

/* Replaces @cut octets of the client's frame, and corrects its header. */
static void splice_hello(size_t at, size_t cut, const char *hex)
{
	struct npamp_frame frame;
	u8 octets[64];
	size_t len = cbor_build(octets, hex);

	memmove(client.out + at + len, client.out + at + cut, client.out_len - at - cut);
	memcpy(client.out + at, octets, len);
	client.out_len += len - cut;
	npamp_frame_read(client.out, &frame);
	frame.len = client.out_len - NPAMP_FRAME_HEADER;
	npamp_frame_write(client.out, &frame);
}

/* What a client can do that has the handshake's secrets: change and seal again. */
static bool reseal_auth(size_t at, u8 change, int growth)
{
	struct npamp_frame frame;
	struct traffic_key key;

	if (!keys_traffic(client.sender_secret[false], NPAMP_CLIENT_TO_SERVER, 0, 0, &key) ||
	    !npamp_frame_read(client.out, &frame) || !frame_open(&key, &frame, client.out))
		return false;
	client.out[at] ^= change;
	frame.len += growth;
	client.out_len += growth;
	npamp_frame_write(client.out, &frame);
	return frame_seal(&key, &frame, client.out);
}

FIXTURE(ends)
{
};

FIXTURE_SETUP(ends)
{
	ASSERT_TRUE(crypto_init());
	client_key = EVP_PKEY_Q_keygen(NULL, NULL, "ED25519");
	server_key = EVP_PKEY_Q_keygen(NULL, NULL, "ED25519");
	start();
}

FIXTURE_TEARDOWN(ends)
{
}

TEST_F(ends, agree_and_learn_each_other)
{
	u8 first[HASH_SIZE];

	fly(1, 3);
	ASSERT_TRUE(agreed());
	EXPECT_TRUE(is_key_of(client.peer_key, server_key));
	EXPECT_TRUE(is_key_of(server.peer_key, client_key));

	memcpy(first, client.master, HASH_SIZE);
	start();
	fly(1, 3);
	ASSERT_TRUE(agreed());
	EXPECT_NE(0, memcmp(first, client.master, HASH_SIZE));
}

TEST_F(ends, client_is_silent_until_it_admits_the_server)
{
	deliver(&client, &server);
	deliver(&server, &client);
	EXPECT_EQ(HANDSHAKE_PROVED, client.state);
	EXPECT_EQ(0, client.out_len);
	handshake_admit(&server);
	EXPECT_EQ(HANDSHAKE_AUTH, server.state);
}

TEST_F(ends, octet_by_octet_and_no_further)
{
	size_t auth_len;

	deliver_by(&client, &server, 1);
	deliver_by(&server, &client, 1);
	handshake_admit(&client);
	auth_len = client.out_len;
	client.out_len += 100;
	EXPECT_EQ(auth_len, deliver(&client, &server));
	handshake_admit(&server);
	EXPECT_TRUE(agreed());
}

TEST_F(ends, any_changed_bit_prevents_agreement)
{
	srandom(test_seed());
	for (int round = 0; round < 60; round++) {
		int flight = round % 3 + 1;
		struct handshake *sender = flight == 2 ? &server : &client;
		size_t at;

		start();
		fly(1, flight - 1);
		/* Half of them in the header and the short TLVs. */
		at = random() % (round & 1 ? sender->out_len : KEM_VALUE_AT);
		sender->out[at] ^= 1 << random() % 8;
		fly(flight, 3);
		EXPECT_NE(HANDSHAKE_DONE, server.state)
			TH_LOG("flight %d, octet %zu", flight, at);
	}
}

TEST_F(ends, longer_offers_and_unknown_tlvs_are_in_the_transcript)
{
	splice_hello(client.out_len, 0, "7fff 0001 00");
	splice_hello(AEAD_AT - 4, 6, "0040 0000 000c 0004 0002 0001");
	splice_hello(PROFILE_AT - 2, 3, "0003 030201");
	ASSERT_TRUE(EVP_DigestInit_ex2(client.transcript, NULL, NULL));
	EVP_DigestUpdate(client.transcript, "\x01\x00", 2);
	EVP_DigestUpdate(client.transcript, client.out + NPAMP_FRAME_HEADER,
			 client.out_len - NPAMP_FRAME_HEADER);
	fly(1, 3);
	EXPECT_TRUE(agreed());

	start();
	splice_hello(client.out_len, 0, "7fff 0001 00");
	fly(1, 3);
	EXPECT_TRUE(failed_with(&client, "does not decrypt"));
}

TEST_F(ends, bad_client_hellos)
{
	static const struct {
		size_t at, cut;
		const char *hex, *words;
	} rows[] = {
		{ PROFILE_AT, 1, "02", "no Standard" },
		{ PROFILE_AT - 2, 3, "0000", "no Standard" },
		{ KEM_AT, 2, "11ed", "no X25519MLKEM768" },
		{ KEM_AT - 2, 4, "0004 0011 ec00", "no X25519MLKEM768" },
		{ KEM_AT - 2, 4, "0003 11ec 00", "no X25519MLKEM768" },
		{ SIGNATURE_AT, 2, "0905", "no Ed25519" },
		{ AEAD_AT, 2, "0002", "no AES-256-GCM" },
		{ PROFILE_AT - 4, 5, "", "misplaced" },
		{ PROFILE_AT - 4, 0, "8001 0000", "critical" },
		{ KEM_VALUE_AT + KEM_SHARE_SIZE, 0, "0001 0001 01", "misplaced" },
		{ KEM_VALUE_AT + KEM_SHARE_SIZE, 0, "00", "misplaced" },
		{ KEM_VALUE_AT - 2, 3, "04bf", "wrong size" },
		{ KEM_VALUE_AT, 3, "ffffff", "invalid KEM share" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		start();
		splice_hello(rows[i].at, rows[i].cut, rows[i].hex);
		deliver(&client, &server);
		EXPECT_TRUE(failed_with(&server, rows[i].words))
			TH_LOG("row %zu", i);
	}
}

TEST_F(ends, x25519_point_of_low_order)
{
	memset(client.out + KEM_VALUE_AT + KEM_SHARE_SIZE - 32, 0, 32);
	deliver(&client, &server);
	EXPECT_TRUE(failed_with(&server, "invalid KEM share"));

	start();
	deliver(&client, &server);
	memset(server.out + KEM_VALUE_AT + KEM_CIPHERTEXT_SIZE - 32, 0, 32);
	deliver(&server, &client);
	EXPECT_TRUE(failed_with(&client, "invalid KEM ciphertext"));
}

TEST_F(ends, selection_that_was_not_offered)
{
	deliver(&client, &server);
	server.out[AEAD_AT + 1] = 2;
	deliver(&server, &client);
	EXPECT_TRUE(failed_with(&client, "no AES-256-GCM"));
}

TEST_F(ends, header_alone_is_enough_to_refuse)
{
	static const struct {
		struct npamp_frame frame;
		const char *words;
	} rows[] = {
		{ { .type = 0x0100, .len = HANDSHAKE_MAX_FRAME - 35 }, "too large" },
		{ { .type = 0x0100, .len = UINT32_MAX }, "too large" },
		{ { .type = 0x0100, .len = 0 }, "missing" },
		{ { .type = 0x0101, .len = 9 }, "out of turn" },
		{ { .type = 0x0103, .len = 9, .flags = NPAMP_FRAME_ENC }, "out of turn" },
		{ { .type = 0x0100, .len = 9, .flags = NPAMP_FRAME_ENC }, "out of turn" },
		{ { .type = 0x0100, .len = 9, .channel = NPAMP_CHANNEL_BRIDGE }, "out of turn" },
		{ { .type = 0x0100, .len = 9, .seq = 1 }, "out of turn" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		start();
		npamp_frame_write(client.out, &rows[i].frame);
		EXPECT_EQ(NPAMP_FRAME_HEADER, deliver(&client, &server));
		EXPECT_TRUE(failed_with(&server, rows[i].words))
			TH_LOG("row %zu", i);
	}
}

TEST_F(ends, well_sealed_but_false_auth)
{
	static const struct {
		size_t at;
		u8 change;
		int growth;
		const char *words;
	} rows[] = {
		{ KEY_AT, 1, 0, "wrong signature" },
		{ SCHEME_AT, 1, 0, "scheme" },
		{ SCHEME_AT + 2, 1, 0, "wrong signature" },
		{ FINISHED_AT + 31, 1, 0, "wrong Finished" },
		{ KEY_AT - 3, 2, 0, "three TLVs" },
		{ KEY_AT, 0, 4, "three TLVs" },
		{ KEY_AT, 0, -36, "three TLVs" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		start();
		fly(1, 2);
		ASSERT_TRUE(reseal_auth(rows[i].at, rows[i].change, rows[i].growth));
		fly(3, 3);
		EXPECT_TRUE(failed_with(&server, rows[i].words))
			TH_LOG("row %zu", i);
	}
}

TEST_F(ends, auth_shorter_than_a_tag)
{
	fly(1, 2);
	npamp_frame_write(client.out, &(struct npamp_frame){ 0, 15, 0x0103, 0, NPAMP_FRAME_ENC });
	fly(3, 3);
	EXPECT_TRUE(failed_with(&server, "does not decrypt"));
}

TEST_F(ends, signature_of_the_other_role)
{
	struct npamp_generation swapped = npamp_generations[0];

	swapped.client_context = swapped.server_context;
	client.generation = &swapped;
	fly(1, 3);
	EXPECT_TRUE(failed_with(&server, "wrong signature"));
}

/* With the neutral point as key and as R, S = 0 fits any message. */
TEST_F(ends, identity_of_small_order)
{
	static const u8 key[NPAMP_KEY_SIZE] = { 1 }, signature[SIGNATURE_SIZE] = { 1 };

	EXPECT_FALSE(signature_check(key, "any", 3, signature));
}

/* The expected octets are from Python's hmac and Node's AES-GCM. */
TEST_F(ends, known_frame)
{
	struct npamp_frame frame = { 0x0102030405060708, 21, 0x0101, 13, NPAMP_FRAME_ENC };
	u8 master[HASH_SIZE], wire[57], expected[57];
	struct traffic_key key;

	memset(master, 0x5a, sizeof(master));
	ASSERT_TRUE(keys_traffic(master, NPAMP_SERVER_TO_CLIENT, 3, 13, &key));
	npamp_frame_write(wire, &frame);
	memcpy(wire + NPAMP_FRAME_HEADER, "hello", 5);
	ASSERT_TRUE(frame_seal(&key, &frame, wire));
	cbor_build(expected,
		   "4e50414d 22 0101 000d 0102030405060708 00000015 d74be767 0000000000000000000000 93bcd1c6a9 653991a9cdc7fbe3a61cbe0ae66b301d");
	EXPECT_EQ(0, memcmp(expected, wire, sizeof(wire)));
}

TEST_HARNESS_MAIN
