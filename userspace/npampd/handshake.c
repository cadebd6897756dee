// SPDX-License-Identifier: MIT
/*
 * Section numbers are those of the handshake binding.  A step returns NULL, or
 * why the handshake fails.
 *
 *	client	CLIENT_HELLO ->
 *			     <- SERVER_HELLO, SERVER_AUTH	server
 *		CLIENT_AUTH  ->
 */
#include <openssl/evp.h>

#include "handshake.h"
#include "keys.h"
#include "proto/npamp_wire.h"

#define TLV_KEM_SHARE		0x07
#define TLV_KEM_CIPHERTEXT	0x08
#define TLV_IDENTITY_KEY	0x09
#define TLV_CERT_VERIFY		0x0a
#define TLV_FINISHED		0x0b

#define ED25519			"\x08\x07"
#define SCHEME_SIZE		2
#define CERT_VERIFY_SIZE	(SCHEME_SIZE + SIGNATURE_SIZE)
#define SIGNED_PADDING		64
#define SIGNED_MAX		(SIGNED_PADDING + 64 + HASH_SIZE)

#define INTERNAL		"OpenSSL failed"

/* These arrays are indexed by "the sender is the server". */
static const u16 hello_types[] = { 0x0100, 0x0101 };
static const u16 auth_types[] = { 0x0103, 0x0102 };
static const u16 kem_tlvs[] = { TLV_KEM_SHARE, TLV_KEM_CIPHERTEXT };
static const u16 kem_sizes[] = { KEM_SHARE_SIZE, KEM_CIPHERTEXT_SIZE };

/* What a client offers and a server selects, in the order of the wire. */
static const struct choice {
	u16 tlv[2];
	struct npamp_span ours;
	const char *lacking;
} choices[] = {
	{ { 0x01, 0x02 }, NPAMP_SPAN("\x01"), "no Standard profile" },
	{ { 0x03, 0x04 }, NPAMP_SPAN("\x11\xec"), "no X25519MLKEM768" },
	{ { 0x05, 0x06 }, NPAMP_SPAN(ED25519), "no Ed25519" },
	{ { 0x0c, 0x0d }, NPAMP_SPAN("\x00\x01"), "no AES-256-GCM" },
};

/* Section 3: the transcript takes each frame's type, and its TLVs as sent. */
static bool absorb(struct handshake *hs, const u8 *from, const u8 *to)
{
	return EVP_DigestUpdate(hs->transcript, from, to - from);
}

static bool absorb_type(struct handshake *hs, u16 frame_type)
{
	u8 type[2];

	put_unaligned_be16(frame_type, type);
	return absorb(hs, type, type + sizeof(type));
}

static bool derive(struct handshake *hs, const char *label, u8 *out)
{
	u8 hash[HASH_SIZE];

	return hash_peek(hs->transcript, hash) &&
	       keys_expand(hs->secret, label, (struct npamp_span){ hash, HASH_SIZE }, out,
			   HASH_SIZE);
}

/* Section 5, once both HELLO frames are in the transcript. */
static bool derive_handshake_secrets(struct handshake *hs, const u8 *kem_secret)
{
	return hkdf_extract(kem_secret, KEM_SECRET_SIZE, hs->secret) &&
	       derive(hs, "c hs", hs->sender_secret[false]) &&
	       derive(hs, "s hs", hs->sender_secret[true]);
}

/* Section 6.1.  Returns the length, or 0. */
static size_t signed_input(struct handshake *hs, bool server, u8 input[SIGNED_MAX])
{
	const struct npamp_generation *generation = hs->generation;
	const char *context = server ? generation->server_context : generation->client_context;
	u8 *hash = mempcpy(input + SIGNED_PADDING, context, strlen(context) + 1);

	memset(input, ' ', SIGNED_PADDING);
	return hash_peek(hs->transcript, hash) ? hash + HASH_SIZE - input : 0;
}

/* Section 6.2.  The master secret is taken at the same point as the client's. */
static bool finished_value(struct handshake *hs, bool server, u8 value[HASH_SIZE])
{
	u8 key[HASH_SIZE], hash[HASH_SIZE];
	bool ok;

	ok = keys_expand(hs->sender_secret[server], "finished", (struct npamp_span){}, key,
			 HASH_SIZE) &&
	     hash_peek(hs->transcript, hash) && hmac(key, hash, HASH_SIZE, value) &&
	     (server || derive(hs, "master", hs->master));
	explicit_bzero(key, sizeof(key));
	return ok;
}

/* Section 6.4 */
static bool crypt_auth(struct handshake *hs, bool server, const struct npamp_frame *frame,
		       u8 *wire)
{
	struct traffic_key key;
	bool ok;

	ok = keys_traffic(hs->sender_secret[server],
			  server ? NPAMP_SERVER_TO_CLIENT : NPAMP_CLIENT_TO_SERVER, 0,
			  NPAMP_CHANNEL_CONTROL, &key) &&
	     (server == hs->server ? frame_seal : frame_open)(&key, frame, wire);
	explicit_bzero(&key, sizeof(key));
	return ok;
}

/* Sending: a frame's TLVs go into the output first, and then its header. */

static u8 *body_of_next_frame(struct handshake *hs)
{
	return hs->out + hs->out_len + NPAMP_FRAME_HEADER;
}

static bool put_tlv(struct handshake *hs, u8 **at, u16 type, const void *value, u16 len)
{
	u8 *start = *at;

	*at = npamp_tlv_put(start, type, value, len);
	return absorb(hs, start, *at);
}

static bool close_frame(struct handshake *hs, u16 type, const u8 *end, bool sealed)
{
	u8 *wire = hs->out + hs->out_len;
	struct npamp_frame frame = {
		.type = type,
		.flags = sealed ? NPAMP_FRAME_ENC : 0,
		.len = end - body_of_next_frame(hs) + (sealed ? NPAMP_FRAME_TAG : 0),
	};

	npamp_frame_write(wire, &frame);
	hs->out_len += NPAMP_FRAME_HEADER + frame.len;
	return !sealed || crypt_auth(hs, hs->server, &frame, wire);
}

static bool send_hello(struct handshake *hs, const u8 *kem_value)
{
	u8 *at = body_of_next_frame(hs);
	bool server = hs->server;

	if (!absorb_type(hs, hello_types[server]))
		return false;
	for (const struct choice *c = choices; c < choices + ARRAY_SIZE(choices); c++)
		if (!put_tlv(hs, &at, c->tlv[server], c->ours.data, c->ours.len))
			return false;
	return put_tlv(hs, &at, kem_tlvs[server], kem_value, kem_sizes[server]) &&
	       close_frame(hs, hello_types[server], at, false);
}

static bool send_auth(struct handshake *hs)
{
	u8 key[NPAMP_KEY_SIZE], proof[CERT_VERIFY_SIZE] = ED25519, finished[HASH_SIZE];
	u8 *at = body_of_next_frame(hs), input[SIGNED_MAX];
	size_t len = sizeof(key);

	if (!EVP_PKEY_get_raw_public_key(hs->identity, key, &len) ||
	    !absorb_type(hs, auth_types[hs->server]) ||
	    !put_tlv(hs, &at, TLV_IDENTITY_KEY, key, sizeof(key)))
		return false;
	len = signed_input(hs, hs->server, input);
	return len && signature_make(hs->identity, input, len, proof + SCHEME_SIZE) &&
	       put_tlv(hs, &at, TLV_CERT_VERIFY, proof, sizeof(proof)) &&
	       finished_value(hs, hs->server, finished) &&
	       put_tlv(hs, &at, TLV_FINISHED, finished, sizeof(finished)) &&
	       close_frame(hs, auth_types[hs->server], at, true);
}

/* Receiving */

static bool is_known(u16 type)
{
	return type >= choices[0].tlv[false] && type <= choices[ARRAY_SIZE(choices) - 1].tlv[true];
}

/* The core draft has a receiver pass over unknown TLVs that are not critical. */
static bool skip_unknown(struct npamp_span *body)
{
	struct npamp_span rest = *body;
	struct npamp_tlv tlv;

	for (; rest.len; *body = rest) {
		if (!npamp_tlv_take(&rest, &tlv))
			return false;
		if (is_known(tlv.type))
			break;
	}
	return true;
}

static bool take_known(struct npamp_span *body, u16 type, struct npamp_span *value)
{
	struct npamp_tlv tlv;

	if (!skip_unknown(body) || !npamp_tlv_take(body, &tlv))
		return false;
	*value = tlv.value;
	return tlv.type == type;
}

static bool lists(struct npamp_span list, struct npamp_span item)
{
	if (list.len % item.len)
		return false;
	for (u32 at = 0; at < list.len; at += item.len)
		if (!memcmp(list.data + at, item.data, item.len))
			return true;
	return false;
}

static const char *read_hello(struct npamp_span body, bool server, const u8 **kem_value)
{
	static const char malformed[] = "a HELLO frame with missing, critical or misplaced TLVs";
	struct npamp_span value;

	for (const struct choice *c = choices; c < choices + ARRAY_SIZE(choices); c++) {
		if (!take_known(&body, c->tlv[server], &value))
			return malformed;
		if (!(server ? npamp_span_equal : lists)(value, c->ours))
			return c->lacking;
	}
	if (!take_known(&body, kem_tlvs[server], &value) || !skip_unknown(&body) || body.len)
		return malformed;
	*kem_value = value.data;
	return value.len == kem_sizes[server] ? NULL : "a KEM value of the wrong size";
}

/* Section 4 */
static const char *agree(struct handshake *hs, const u8 *kem_value, u8 *secret)
{
	u8 ciphertext[KEM_CIPHERTEXT_SIZE];

	if (!hs->server) {
		if (!kem_decapsulate(hs->kem, kem_value, secret))
			return "an invalid KEM ciphertext";
		return derive_handshake_secrets(hs, secret) ? NULL : INTERNAL;
	}
	if (!kem_encapsulate(kem_value, ciphertext, secret))
		return "an invalid KEM share";
	return send_hello(hs, ciphertext) && derive_handshake_secrets(hs, secret) &&
	       send_auth(hs) ? NULL : INTERNAL;
}

static const char *take_hello(struct handshake *hs, const struct npamp_frame *frame)
{
	struct npamp_span body = { hs->in + NPAMP_FRAME_HEADER, frame->len };
	u8 secret[KEM_SECRET_SIZE];
	const u8 *kem_value = NULL;
	const char *error;

	error = read_hello(body, !hs->server, &kem_value);
	if (error)
		return error;
	if (!absorb_type(hs, frame->type) || !absorb(hs, body.data, body.data + body.len))
		return INTERNAL;
	error = agree(hs, kem_value, secret);
	explicit_bzero(secret, sizeof(secret));
	hs->state = HANDSHAKE_AUTH;
	return error;
}

/* Returns the value, or NULL. */
static const u8 *take_sized(struct npamp_span *body, u16 type, u32 len)
{
	struct npamp_tlv tlv;

	if (!npamp_tlv_take(body, &tlv) || tlv.type != type || tlv.value.len != len)
		return NULL;
	return tlv.value.data;
}

static bool absorb_tlv(struct handshake *hs, const u8 *value, size_t len)
{
	return absorb(hs, value - NPAMP_TLV_HEADER, value + len);
}

static const char *check_auth(struct handshake *hs, const u8 *key, const u8 *proof,
			      const u8 *finished)
{
	u8 input[SIGNED_MAX], expected[HASH_SIZE];
	bool server = !hs->server;
	size_t len;

	if (!absorb_type(hs, auth_types[server]) || !absorb_tlv(hs, key, NPAMP_KEY_SIZE))
		return INTERNAL;
	len = signed_input(hs, server, input);
	if (!len || !absorb_tlv(hs, proof, CERT_VERIFY_SIZE) ||
	    !finished_value(hs, server, expected) || !absorb_tlv(hs, finished, HASH_SIZE))
		return INTERNAL;

	if (memcmp(proof, ED25519, SCHEME_SIZE))
		return "a signature scheme that was not selected";
	if (!signature_check(key, input, len, proof + SCHEME_SIZE))
		return "a wrong signature";
	return CRYPTO_memcmp(finished, expected, HASH_SIZE) ? "a wrong Finished value" : NULL;
}

static const char *take_auth(struct handshake *hs, const struct npamp_frame *frame)
{
	struct npamp_span body = { hs->in + NPAMP_FRAME_HEADER, frame->len - NPAMP_FRAME_TAG };
	const u8 *key, *proof, *finished;

	if (!crypt_auth(hs, !hs->server, frame, hs->in))
		return "an AUTH frame that does not decrypt";
	key = take_sized(&body, TLV_IDENTITY_KEY, NPAMP_KEY_SIZE);
	proof = take_sized(&body, TLV_CERT_VERIFY, CERT_VERIFY_SIZE);
	finished = take_sized(&body, TLV_FINISHED, HASH_SIZE);
	if (!key || !proof || !finished || body.len)
		return "an AUTH frame without exactly its three TLVs";
	memcpy(hs->peer_key, key, NPAMP_KEY_SIZE);
	hs->state = HANDSHAKE_PROVED;
	return check_auth(hs, key, proof, finished);
}

/* Called with a whole header, and again with the whole frame. */
static const char *take_input(struct handshake *hs)
{
	bool auth = hs->state == HANDSHAKE_AUTH;
	struct npamp_frame frame;

	if (!npamp_frame_read(hs->in, &frame))
		return "a bad frame header";
	if (frame.type != (auth ? auth_types : hello_types)[!hs->server] ||
	    frame.channel != NPAMP_CHANNEL_CONTROL || frame.seq ||
	    (frame.flags & ~NPAMP_FRAME_URG) != (auth ? NPAMP_FRAME_ENC : 0))
		return "a frame out of turn";
	if (frame.len > sizeof(hs->in) - NPAMP_FRAME_HEADER)
		return "a frame that is too large";

	hs->in_size = NPAMP_FRAME_HEADER + frame.len;
	if (hs->in_len < hs->in_size)
		return NULL;
	hs->in_len = 0;
	hs->in_size = NPAMP_FRAME_HEADER;
	return auth ? take_auth(hs, &frame) : take_hello(hs, &frame);
}

static void fail(struct handshake *hs, const char *error)
{
	handshake_end(hs);
	hs->state = HANDSHAKE_FAILED;
	hs->error = error;
}

size_t handshake_wants(const struct handshake *hs)
{
	return hs->state <= HANDSHAKE_AUTH ? hs->in_size - hs->in_len : 0;
}

size_t handshake_feed(struct handshake *hs, const void *data, size_t len)
{
	size_t wanted = handshake_wants(hs);
	const char *error;

	if (len > wanted)
		len = wanted;
	memcpy(hs->in + hs->in_len, data, len);
	hs->in_len += len;
	error = len && len == wanted ? take_input(hs) : NULL;
	if (error)
		fail(hs, error);
	return len;
}

void handshake_admit(struct handshake *hs)
{
	if (hs->state != HANDSHAKE_PROVED)
		return;
	hs->state = HANDSHAKE_DONE;
	if (!hs->server && !send_auth(hs))
		fail(hs, INTERNAL);
}

static bool open_as_client(struct handshake *hs)
{
	u8 share[KEM_SHARE_SIZE];

	hs->kem = kem_generate(share);
	return hs->kem && send_hello(hs, share);
}

void handshake_start(struct handshake *hs, const struct npamp_generation *generation,
		     EVP_PKEY *identity, bool server)
{
	memset(hs, 0, sizeof(*hs));
	hs->generation = generation;
	hs->server = server;
	hs->in_size = NPAMP_FRAME_HEADER;
	hs->identity = EVP_PKEY_up_ref(identity) ? identity : NULL;
	hs->transcript = hash_new();
	if (!hs->identity || !hs->transcript || (!server && !open_as_client(hs)))
		fail(hs, INTERNAL);
}

void handshake_end(struct handshake *hs)
{
	EVP_PKEY_free(hs->identity);
	EVP_PKEY_free(hs->kem);
	EVP_MD_CTX_free(hs->transcript);
	explicit_bzero(hs, sizeof(*hs));
}
