// SPDX-License-Identifier: GPL-2.0
/*
 * Vectors against the module's codecs and the daemon's code: our own, which
 * own_vectors.py computes, and the N-PAMP authors' where those are at hand.
 */
#include <kselftest_harness.h>
#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <yyjson.h>

#include "kernel/lib/record.h"
#include "kernel/lib/util.h"
#include "proto/npamp_wire.h"
#include "npampd/handshake.h"
#include "npampd/keys.h"

#define MLKEM_PRIVATE_SIZE	2400
#define X25519_SIZE		32
#define ROOM			16384

static const char *path_of(const char *name)
{
	static char path[4096];

	snprintf(path, sizeof(path), "%s/vectors/%s.json", getenv("CORPUS") ?: "../shared", name);
	return path;
}

/* Nothing is freed; each test is a process. */
static yyjson_val *load_file(const char *path)
{
	yyjson_doc *doc = yyjson_read_file(path, 0, NULL, NULL);

	if (!doc)
		abort();
	return yyjson_doc_get_root(doc);
}

static yyjson_val *load(const char *name)
{
	return load_file(path_of(name));
}

FIXTURE(vectors)
{
};

FIXTURE_SETUP(vectors)
{
	if (access(path_of("conformance-corpus"), F_OK))
		SKIP(return, "CORPUS has no vectors");
	ASSERT_TRUE(crypto_init());
}

FIXTURE_TEARDOWN(vectors)
{
}

/* @path is keys, joined by dots. */
static yyjson_val *find(yyjson_val *value, const char *path)
{
	char *rest = strdupa(path);

	while (rest)
		value = yyjson_obj_get(value, strsep(&rest, "."));
	return value;
}

static const char *text(yyjson_val *value, const char *path)
{
	return yyjson_get_str(find(value, path)) ?: "";
}

static u64 number(yyjson_val *value, const char *path)
{
	value = find(value, path);
	return yyjson_is_str(value) ? strtoull(yyjson_get_str(value), NULL, 0) :
				      yyjson_get_uint(value);
}

static struct npamp_span hex(yyjson_val *value, const char *path)
{
	const char *digits = yyjson_get_str(find(value, path));
	u8 *octets = malloc(strlen(digits) / 2 + 1);

	return (struct npamp_span){ octets, cbor_build(octets, digits) };
}

static bool equal(const void *octets, size_t len, yyjson_val *value, const char *path)
{
	return npamp_span_equal((struct npamp_span){ octets, len }, hex(value, path)) ||
	       complain("%s differs", path);
}

/* The corpus.  Each function says whether our code accepts a case, and as expected. */

static bool header_decode(yyjson_val *in, yyjson_val *out)
{
	struct npamp_frame frame;

	if (!npamp_frame_read(hex(in, "frame").data, &frame))
		return false;
	return !out || (frame.flags == number(out, "flags") && frame.seq == number(out, "seq") &&
			frame.type == number(out, "frameType") &&
			frame.channel == number(out, "channel") &&
			frame.len == number(out, "payloadLength"));
}

static struct npamp_frame write_header(u8 *wire, yyjson_val *in, u32 len)
{
	struct npamp_frame frame = {
		.flags = number(in, "flags"),
		.type = number(in, "frameType"),
		.channel = number(in, "channel"),
		.seq = number(in, "seq"),
		.len = len,
	};

	npamp_frame_write(wire, &frame);
	return frame;
}

static bool header_encode(yyjson_val *in, yyjson_val *out)
{
	u8 wire[NPAMP_FRAME_HEADER];

	write_header(wire, in, number(in, "payloadLength"));
	return equal(wire, sizeof(wire), out, "frame");
}

static bool header_crc(yyjson_val *in, yyjson_val *out)
{
	u8 wire[NPAMP_FRAME_HEADER] = {};
	struct npamp_frame frame;

	memcpy(wire, hex(in, "octets").data, NPAMP_FRAME_AAD);
	memcpy(wire + NPAMP_FRAME_AAD, hex(out, "crc32c").data, 4);
	return npamp_frame_read(wire, &frame);
}

static bool tlv_decode(yyjson_val *in, yyjson_val *out)
{
	struct npamp_span input = hex(in, "tlv");
	struct npamp_tlv tlv;

	return npamp_tlv_take(&input, &tlv) &&
	       (!out || (tlv.type == number(out, "type") &&
			 equal(tlv.value.data, tlv.value.len, out, "value")));
}

static bool tlv_encode(yyjson_val *in, yyjson_val *out)
{
	struct npamp_span value = hex(in, "value");
	u8 tlv[ROOM], *end = npamp_tlv_put(tlv, number(in, "type"), value.data, value.len);

	return equal(tlv, end - tlv, out, "tlv");
}

static bool nonce_derive(yyjson_val *in, yyjson_val *out)
{
	u8 nonce[NPAMP_NONCE_SIZE];

	npamp_frame_nonce(nonce, hex(in, "iv").data, number(in, "seq"));
	return equal(nonce, sizeof(nonce), out, "nonce");
}

static bool aead_case(yyjson_val *in, yyjson_val *out)
{
	bool seal = find(in, "pt");
	struct npamp_span input = hex(in, seal ? "pt" : "sealed"), aad = hex(in, "aad");
	size_t len = input.len - (seal ? 0 : NPAMP_FRAME_TAG);
	u8 octets[ROOM];

	memcpy(octets, input.data, input.len);
	if (!(seal ? aead_seal : aead_open)(hex(in, "key").data, hex(in, "nonce").data,
					    aad.data, aad.len, octets, len))
		return false;
	return !out || (seal ? equal(octets, len + NPAMP_FRAME_TAG, out, "sealed") :
			       equal(octets, len, out, "pt"));
}

/* Unlike real frames, these have the length without the tag in their header. */
static bool frame_case(yyjson_val *in, yyjson_val *out)
{
	bool seal = find(in, "pt");
	struct npamp_span input = hex(in, seal ? "pt" : "sealed");
	size_t len = input.len - (seal ? 0 : NPAMP_FRAME_TAG);
	u8 wire[ROOM], *body = wire + NPAMP_FRAME_HEADER;
	struct npamp_frame frame = write_header(wire, in, len);
	struct traffic_key key;

	frame.len += NPAMP_FRAME_TAG;
	memcpy(key.key, hex(in, "key").data, sizeof(key.key));
	memcpy(key.iv, hex(in, "iv").data, sizeof(key.iv));
	memcpy(body, input.data, input.len);
	if (!(seal ? frame_seal : frame_open)(&key, &frame, wire))
		return false;
	return !out || (seal ? equal(body, frame.len, out, "sealed") : equal(body, len, out, "pt"));
}

static bool expand(yyjson_val *in, yyjson_val *out)
{
	struct npamp_span info = hex(in, "info");
	size_t len = number(in, "length");
	u8 octets[ROOM];

	return hkdf_expand(hex(in, "prk").data, info.data, info.len, octets, len) &&
	       equal(octets, len, out, "okm");
}

static bool expand_label(yyjson_val *in, yyjson_val *out)
{
	size_t len = number(in, "length");
	u8 octets[ROOM];

	return keys_expand(hex(in, "secret").data, text(in, "label"), hex(in, "context"),
			   octets, len) &&
	       (!out || equal(octets, len, out, "out"));
}

static bool derive_traffic(yyjson_val *in, yyjson_val *out)
{
	struct traffic_key key;

	return keys_traffic(hex(in, "master").data, number(in, "dir"), number(in, "epoch"),
			    number(in, "channel"), &key) &&
	       equal(key.key, sizeof(key.key), out, "key") &&
	       equal(key.iv, sizeof(key.iv), out, "iv");
}

static bool read_payload(yyjson_val *in, const char *type, const char *payload,
			 struct npamp_msg *msg)
{
	return npamp_wire_read_envelope(number(in, type), hex(in, payload), msg,
					npamp_generation(2)) &&
	       npamp_wire_read_rest(msg, false);
}

static struct npamp_msg message_of(yyjson_val *fields)
{
	return (struct npamp_msg){
		.protocol = number(fields, "protocol_id"),
		.kind = number(fields, "message_kind"),
		.content = number(fields, "content_type"),
		.envelope_flags = number(fields, "flags"),
		.id = hex(fields, "corr").data,
		.id_len = hex(fields, "corr").len,
		.method = (const u8 *)text(fields, "method"),
		.method_len = strlen(text(fields, "method")),
		.label = find(fields, "safety.effect") ? number(fields, "safety.effect") + 1 : 0,
		.scope = (const u8 *)text(fields, "safety.scope"),
		.scope_len = strlen(text(fields, "safety.scope")),
		.payload = hex(fields, "foreign").data,
		.payload_len = hex(fields, "foreign").len,
	};
}

static bool envelope_decode(yyjson_val *in, yyjson_val *out)
{
	struct npamp_msg msg, want;

	if (!read_payload(in, "frameType", "payload", &msg))
		return false;
	if (!out)
		return true;
	want = message_of(out);
	return msg.protocol == want.protocol && msg.kind == want.kind &&
	       msg.content == want.content && msg.envelope_flags == want.envelope_flags &&
	       npamp_span_equal(npamp_msg_id(&msg), npamp_msg_id(&want)) &&
	       npamp_span_equal(npamp_msg_method(&msg), npamp_msg_method(&want)) &&
	       msg.label == want.label &&
	       npamp_span_equal((struct npamp_span){ msg.scope, msg.scope_len },
				(struct npamp_span){ want.scope, want.scope_len }) &&
	       equal(msg.payload, msg.payload_len, out, "foreign");
}

static bool envelope_encode(yyjson_val *in, yyjson_val *out)
{
	struct npamp_msg msg = message_of(find(in, "fields"));
	u8 wire[ROOM], *end = npamp_wire_write_head(wire, &msg, npamp_generation(2));

	end = mempcpy(end, msg.payload, msg.payload_len);
	return npamp_wire_frame_type(&msg) == number(in, "fields.frameType") &&
	       equal(wire, end - wire, out, "payload");
}

static bool correlate(yyjson_val *in, yyjson_val *out)
{
	struct npamp_msg request, reply;

	return read_payload(in, "requestFrameType", "requestPayload", &request) &&
	       read_payload(in, "replyFrameType", "replyPayload", &reply) &&
	       npamp_span_equal(npamp_msg_id(&request), npamp_msg_id(&reply)) ==
	       yyjson_is_true(find(out, "match"));
}

static const struct operation {
	const char *name;
	bool (*run)(yyjson_val *in, yyjson_val *out);
} operations[] = {
	{ "header.decode", header_decode },
	{ "header.encode", header_encode },
	{ "crc32c", header_crc },
	{ "tlv.decode", tlv_decode },
	{ "tlv.encode", tlv_encode },
	{ "nonce.derive", nonce_derive },
	{ "aead.seal", aead_case },
	{ "aead.open", aead_case },
	{ "frame.seal", frame_case },
	{ "frame.open", frame_case },
	{ "hkdf.expand", expand },
	{ "hkdf.expand_label", expand_label },
	{ "keys.derive_traffic", derive_traffic },
	{ "bridge.envelope.decode", envelope_decode },
	{ "bridge.envelope.encode", envelope_encode },
	{ "bridge.correlate", correlate },
};

/* Other profiles and suites are not carried, and our IVs have one size by type. */
static bool applies(yyjson_val *in)
{
	return strcmp(text(in, "hash"), "sha384") &&
	       (!find(in, "profile") || (!strcmp(text(in, "profile"), "Standard") &&
					 number(in, "suite") == 1)) &&
	       (!find(in, "iv") || hex(in, "iv").len == NPAMP_NONCE_SIZE);
}

/* Returns how many cases it ran, or 0 if one fails. */
static int run_group(const struct operation *operation, yyjson_val *cases)
{
	int count = 0;

	for (size_t i = 0; i < yyjson_arr_size(cases); i++) {
		yyjson_val *one = yyjson_arr_get(cases, i), *in = find(one, "in");
		bool valid = !strcmp(text(one, "result"), "valid");

		if (!applies(in))
			continue;
		if (operation->run(in, valid ? find(one, "expected") : NULL) != valid)
			return complain("%s: case %zu fails", operation->name, i);
		count++;
	}
	complain("%s: %d of %zu cases apply", operation->name, count, yyjson_arr_size(cases));
	return count;
}

TEST_F(vectors, corpus)
{
	yyjson_val *groups = find(load("conformance-corpus"), "testGroups");
	size_t passed = 0;

	for (size_t i = 0; i < yyjson_arr_size(groups); i++) {
		yyjson_val *group = yyjson_arr_get(groups, i);

		for (size_t op = 0; op < ARRAY_SIZE(operations); op++)
			if (!strcmp(text(group, "op"), operations[op].name))
				passed += run_group(&operations[op], find(group, "tests")) > 0;
	}
	EXPECT_EQ(ARRAY_SIZE(operations), passed);
}

/* The handshake, with the KEM's random values taken from these. */

static struct npamp_span fixed_seed, fixed_x25519, fixed_ciphertext, fixed_secret;
/* Our own vectors have no real KEM, but a share that stands for any. */
static struct npamp_span fixed_share;

static EVP_PKEY *generate_from_seed(u8 *share)
{
	EVP_PKEY_CTX *ctx = EVP_PKEY_CTX_new_from_name(NULL, "ML-KEM-768", NULL);
	const OSSL_PARAM params[] = {
		OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_ML_KEM_SEED, (void *)fixed_seed.data,
					fixed_seed.len),
		OSSL_PARAM_END
	};
	u8 secret[MLKEM_PRIVATE_SIZE + X25519_SIZE];
	size_t len = MLKEM_PRIVATE_SIZE;
	EVP_PKEY *key = NULL;

	if (EVP_PKEY_keygen_init(ctx) <= 0 || !EVP_PKEY_CTX_set_params(ctx, params) ||
	    !EVP_PKEY_generate(ctx, &key) || !EVP_PKEY_get_raw_private_key(key, secret, &len))
		return NULL;
	memcpy(secret + len, fixed_x25519.data, X25519_SIZE);
	key = EVP_PKEY_new_raw_private_key_ex(NULL, "X25519MLKEM768", NULL, secret, sizeof(secret));
	EVP_PKEY_get_octet_string_param(key, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY, share,
					KEM_SHARE_SIZE, NULL);
	return key;
}

EVP_PKEY *__wrap_kem_generate(u8 *share)
{
	if (!fixed_share.len)
		return generate_from_seed(share);
	memcpy(share, fixed_share.data, KEM_SHARE_SIZE);
	return EVP_PKEY_new();
}

bool __real_kem_decapsulate(EVP_PKEY *key, const u8 *ciphertext, u8 *secret);

bool __wrap_kem_decapsulate(EVP_PKEY *key, const u8 *ciphertext, u8 *secret)
{
	if (!fixed_share.len)
		return __real_kem_decapsulate(key, ciphertext, secret);
	memcpy(secret, fixed_secret.data, KEM_SECRET_SIZE);
	return !memcmp(ciphertext, fixed_ciphertext.data, KEM_CIPHERTEXT_SIZE);
}

bool __wrap_kem_encapsulate(const u8 *share, u8 *ciphertext, u8 *secret)
{
	memcpy(ciphertext, fixed_ciphertext.data, KEM_CIPHERTEXT_SIZE);
	memcpy(secret, fixed_secret.data, KEM_SECRET_SIZE);
	return true;
}

static EVP_PKEY *identity(yyjson_val *root, const char *path)
{
	return EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, hex(root, path).data, 32);
}

/* Checks the next frame that @from sends, and gives it to @to. */
static bool passes(struct handshake *from, struct handshake *to, yyjson_val *root, const char *path)
{
	size_t len = hex(root, path).len, at = 0;

	if (from->out_len < len || !equal(from->out, len, root, path))
		return false;
	while (at < len && handshake_wants(to))
		at += handshake_feed(to, from->out + at, len - at);
	from->out_len -= len;
	memmove(from->out, from->out + len, from->out_len);
	return at == len;
}

/* The AUTH frames depend on every transcript point, secret, signature and MAC. */
static bool handshake_matches(yyjson_val *root, int generation)
{
	yyjson_val *secrets = find(root, "expected.secrets");
	static struct handshake client, server;
	struct traffic_key key;

	fixed_ciphertext = hex(root, "expected.kem.kem_ciphertext");
	fixed_secret = hex(root, "inputs.combined_secret");
	handshake_start(&client, npamp_generation(generation),
			identity(root, "inputs.client_identity_ed25519_seed"), false);
	handshake_start(&server, npamp_generation(generation),
			identity(root, "inputs.server_identity_ed25519_seed"), true);

	if (!passes(&client, &server, root, "expected.frames.client_hello") ||
	    !passes(&server, &client, root, "expected.frames.server_hello") ||
	    !passes(&server, &client, root, "expected.frames.server_auth"))
		return false;
	handshake_admit(&client);
	return passes(&client, &server, root, "expected.frames.client_auth") &&
	       server.state == HANDSHAKE_PROVED &&
	       equal(client.secret, HASH_SIZE, secrets, "handshake_secret") &&
	       equal(client.master, HASH_SIZE, secrets, "master_secret") &&
	       equal(server.master, HASH_SIZE, secrets, "master_secret") &&
	       keys_traffic(server.master, NPAMP_SERVER_TO_CLIENT, 0, 0, &key) &&
	       equal(key.key, sizeof(key.key), secrets, "app_s2c_key") &&
	       equal(key.iv, sizeof(key.iv), secrets, "app_s2c_iv");
}

TEST(own_handshakes)
{
	yyjson_val *root = load_file(OWN_VECTORS);

	ASSERT_TRUE(crypto_init());
	fixed_share = hex(root, "2.inputs.kem_share");
	EXPECT_TRUE(handshake_matches(find(root, "2"), 2));
	EXPECT_TRUE(handshake_matches(find(root, "3"), 3));
}

static bool authors_handshake_matches(const char *name, int generation)
{
	yyjson_val *root = load(name);

	fixed_seed = hex(root, "inputs.mlkem768_seed_dz");
	fixed_x25519 = hex(root, "inputs.client_x25519_private");
	return handshake_matches(root, generation);
}

TEST_F(vectors, handshake_flow)
{
	EXPECT_TRUE(authors_handshake_matches("handshake-flow-kat", 2));
	EXPECT_TRUE(authors_handshake_matches("draft-02/handshake-flow-kat", 3));
}

TEST_F(vectors, kem_wire)
{
	yyjson_val *root = load("kem-wire-kat"), *x25519 = find(root, "x25519_rfc7748_6_1");
	u8 seed[64], share[KEM_SHARE_SIZE], ciphertext[KEM_CIPHERTEXT_SIZE] = {};
	size_t mlkem_len = KEM_SHARE_SIZE - X25519_SIZE;
	u8 secret[KEM_SECRET_SIZE];
	EVP_PKEY *key;

	memcpy(seed, hex(root, "mlkem768_keygen.d").data, 32);
	memcpy(seed + 32, hex(root, "mlkem768_keygen.z").data, 32);
	fixed_seed = (struct npamp_span){ seed, sizeof(seed) };
	fixed_x25519 = hex(x25519, "alice_private");
	key = generate_from_seed(share);
	EXPECT_TRUE(equal(share, mlkem_len, root, "mlkem768_keygen.ek"));
	EXPECT_TRUE(equal(share + mlkem_len, X25519_SIZE, x25519, "alice_public"));

	memcpy(ciphertext + sizeof(ciphertext) - X25519_SIZE, hex(x25519, "bob_public").data,
	       X25519_SIZE);
	ASSERT_TRUE(kem_decapsulate(key, ciphertext, secret));
	EXPECT_TRUE(equal(secret + 32, X25519_SIZE, x25519, "shared_secret"));
}

static bool cert_verify_matches(const char *name, const struct npamp_generation *generation)
{
	yyjson_val *root = load(name);
	struct npamp_span input = hex(root, "expected.signing_input_server");
	u8 signature[SIGNATURE_SIZE];

	return !strcmp(text(root, "contexts.client"), generation->client_context) &&
	       !strcmp(text(root, "contexts.server"), generation->server_context) &&
	       signature_make(identity(root, "npamp_inputs.server_seed"), input.data, input.len,
			      signature) &&
	       equal(signature, sizeof(signature), root, "expected.signature_server") &&
	       signature_check(hex(root, "npamp_inputs.server_pub").data, input.data, input.len,
			       signature) &&
	       !signature_check(hex(root, "npamp_inputs.client_pub").data, input.data, input.len,
				signature);
}

TEST_F(vectors, cert_verify)
{
	EXPECT_TRUE(cert_verify_matches("certverify-kat", npamp_generation(2)));
	EXPECT_TRUE(cert_verify_matches("draft-02/certverify-kat", npamp_generation(3)));
}

TEST_F(vectors, finished)
{
	yyjson_val *root = load("finished-kat");
	u8 value[HASH_SIZE];

	ASSERT_TRUE(hmac(hex(root, "npamp_inputs.finished_key_client").data,
			 hex(root, "npamp_inputs.th_ccv").data, HASH_SIZE, value));
	EXPECT_TRUE(equal(value, HASH_SIZE, root, "expected.verify_data_client"));
}

TEST_F(vectors, key_schedule_anchor)
{
	yyjson_val *root = find(load("key-schedule-kat"), "rfc5869_tc1");
	struct npamp_span info = hex(root, "info");
	u8 octets[42];

	ASSERT_TRUE(hkdf_expand(hex(root, "prk").data, info.data, info.len, octets, 42));
	EXPECT_TRUE(equal(octets, 42, root, "okm"));
}

TEST_HARNESS_MAIN
