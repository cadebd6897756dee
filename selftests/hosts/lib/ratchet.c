// SPDX-License-Identifier: MIT
/* The scripted peer's ratchet, on OpenSSL, which the module's does not use. */
#include <openssl/evp.h>

#include "proto/npamp_wire.h"
#include "peer.h"

#define TLV_SHARE	0x07
#define TLV_CIPHERTEXT	0x08
#define TLV_GENERATION	0x19
#define REKEM_LEN	(NPAMP_TLV_HEADER + KEM_SHARE_SIZE + NPAMP_MARKER_LEN)
#define ACK_LEN		(NPAMP_TLV_HEADER + KEM_CIPHERTEXT_SIZE + NPAMP_MARKER_LEN)

static bool advance(struct peer *peer, bool sending, const u8 *parent, const char *label,
		    struct npamp_span context)
{
	struct root *root = sending ? &peer->tx_root : &peer->rx_root;

	memset(sending ? peer->tx : peer->rx, 0, sizeof(peer->tx));
	root->steps++;
	return keys_expand(parent, label, context, root->secret, HASH_SIZE);
}

static bool step(struct peer *peer, bool sending)
{
	struct root old = sending ? peer->tx_root : peer->rx_root;
	u8 next[8];

	put_unaligned_be64(old.steps + 1, next);
	return advance(peer, sending, old.secret, "master ratchet", (struct npamp_span){ next, 8 });
}

static bool mix_secret(struct peer *peer, bool sending, const u8 *request, const u8 *ack,
		       const u8 *secret)
{
	u8 frames[4 + REKEM_LEN + ACK_LEN], hash[HASH_SIZE], mixed[HASH_SIZE], *at;

	at = mempcpy(mempcpy(frames, "\x01\x06", 2), request, REKEM_LEN);
	memcpy(mempcpy(at, "\x01\x07", 2), ack, ACK_LEN);
	return EVP_Digest(frames, sizeof(frames), hash, NULL, EVP_sha256(), NULL) &&
	       hmac((sending ? &peer->tx_root : &peer->rx_root)->secret, secret, KEM_SECRET_SIZE,
		    mixed) &&
	       advance(peer, sending, mixed, "master ratchet rekem",
		       (struct npamp_span){ hash, HASH_SIZE });
}

bool peer_step_silently(struct peer *peer)
{
	return step(peer, true);
}

bool peer_step(struct peer *peer, int skew)
{
	u8 marker[NPAMP_MARKER_LEN];

	npamp_marker_put(marker, TLV_GENERATION, peer->tx_root.steps + 1 + skew);
	return peer_send_frame(peer, CONTROL, NPAMP_FRAME_RATCHET, marker, sizeof(marker)) &&
	       step(peer, true);
}

bool peer_ask_rekem(struct peer *peer, int skew)
{
	u8 *share = npamp_tlv_put_header(peer->rekem, TLV_SHARE, KEM_SHARE_SIZE);

	EVP_PKEY_free(peer->kem);
	peer->kem = kem_generate(share);
	npamp_marker_put(share + KEM_SHARE_SIZE, TLV_GENERATION, peer->rx_root.steps + 1 + skew);
	return peer_send_frame(peer, CONTROL, NPAMP_FRAME_REKEM, peer->rekem, REKEM_LEN);
}

/* The generation that a frame of @len octets ends with, or 0. */
static u64 generation_in(struct npamp_span payload, size_t len)
{
	struct npamp_span last = { payload.data + len - NPAMP_MARKER_LEN, NPAMP_MARKER_LEN };
	u64 generation;

	return payload.len == len && npamp_marker_read(last, TLV_GENERATION, &generation) ?
	       generation : 0;
}

static bool answer_rekem(struct peer *peer, const u8 *request)
{
	u8 ack[ACK_LEN], secret[KEM_SECRET_SIZE];
	u8 *ciphertext = npamp_tlv_put_header(ack, TLV_CIPHERTEXT, KEM_CIPHERTEXT_SIZE);

	npamp_marker_put(ciphertext + KEM_CIPHERTEXT_SIZE, TLV_GENERATION, peer->tx_root.steps + 1);
	return kem_encapsulate(request + NPAMP_TLV_HEADER, ciphertext, secret) &&
	       peer_send_frame(peer, CONTROL, NPAMP_FRAME_REKEM_ACK, ack, sizeof(ack)) &&
	       mix_secret(peer, true, request, ack, secret);
}

bool peer_follow_ratchet(struct peer *peer)
{
	struct npamp_span payload = peer_payload(peer);
	u8 copy[REKEM_LEN], secret[KEM_SECRET_SIZE];
	u64 generation;

	/* Sending overwrites the frame. */
	memcpy(copy, payload.data, payload.len < sizeof(copy) ? payload.len : sizeof(copy));
	switch (peer->frame.type) {
	case NPAMP_FRAME_RATCHET:
		if (generation_in(payload, NPAMP_MARKER_LEN) != peer->rx_root.steps + 1)
			break;
		return step(peer, false) &&
		       peer_send_frame(peer, CONTROL, NPAMP_FRAME_RATCHET_ACK, copy, payload.len);
	case NPAMP_FRAME_RATCHET_ACK:
		generation = generation_in(payload, NPAMP_MARKER_LEN);
		if (!generation || generation > peer->tx_root.steps)
			break;
		return true;
	case NPAMP_FRAME_REKEM:
		generation = generation_in(payload, REKEM_LEN);
		if (!generation || generation > peer->tx_root.steps + 1)
			break;
		/* Otherwise it has crossed a step. */
		return generation <= peer->tx_root.steps || answer_rekem(peer, copy);
	case NPAMP_FRAME_REKEM_ACK:
		if (generation_in(payload, ACK_LEN) != peer->rx_root.steps + 1)
			break;
		return kem_decapsulate(peer->kem, copy + NPAMP_TLV_HEADER, secret) &&
		       mix_secret(peer, false, peer->rekem, copy, secret);
	}
	return complain("a bad frame %#x of the ratchet", peer->frame.type);
}
