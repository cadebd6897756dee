// SPDX-License-Identifier: MIT
/*
 * A whole handshake in memory, in which the input changes one of the four
 * frames.  An AUTH frame is sealed afterwards, as by a peer that has the keys.
 * Both ends finish only if the frame's TLVs are as they were.
 */
#include <openssl/evp.h>

#include "fuzz.h"
#include "npampd/handshake.h"
#include "npampd/keys.h"

#define MAX_BODY	(2 * HANDSHAKE_MAX_FRAME)

enum change { FLIP_BITS, APPEND, REPLACE_BODY, REPLACE_FRAME };

static struct handshake ends[2];
static u8 wire[NPAMP_FRAME_HEADER + HANDSHAKE_MAX_FRAME + MAX_BODY];

static void feed(struct handshake *to, const u8 *octets, size_t len)
{
	while (len && handshake_wants(to)) {
		size_t taken = handshake_feed(to, octets, len);

		octets += taken;
		len -= taken;
	}
	check((to->state == HANDSHAKE_FAILED) == !!to->error);
	handshake_admit(to);
}

/* Moves the next frame that @from sends into wire. */
static struct npamp_frame take_frame(struct handshake *from)
{
	struct npamp_frame frame;
	size_t len;

	check(npamp_frame_read(from->out, &frame));
	len = NPAMP_FRAME_HEADER + frame.len;
	memcpy(wire, from->out, len);
	from->out_len -= len;
	memmove(from->out, from->out + len, from->out_len);
	return frame;
}

/* Returns the new length. */
static size_t change_body(enum change how, u8 *body, size_t len, const u8 *data, size_t size)
{
	size_t kept = how == APPEND ? len : 0;

	if (how != FLIP_BITS) {
		memcpy(body + kept, data, size);
		return kept + size;
	}
	for (size_t i = 0; i < size && i < len; i++)
		body[i] ^= data[i];
	return len;
}

/* Returns whether the frame in wire now has other TLVs. */
static bool change_frame(struct npamp_frame *frame, bool server, enum change how,
			 const u8 *data, size_t size)
{
	size_t tag = frame->flags & NPAMP_FRAME_ENC ? NPAMP_FRAME_TAG : 0, len = frame->len - tag;
	u8 *body = wire + NPAMP_FRAME_HEADER, before[HANDSHAKE_MAX_FRAME];
	struct traffic_key key;
	bool changed;

	check(!tag || (keys_traffic(ends[server].sender_secret[server],
				    server ? NPAMP_SERVER_TO_CLIENT : NPAMP_CLIENT_TO_SERVER, 0,
				    NPAMP_CHANNEL_CONTROL, &key) && frame_open(&key, frame, wire)));
	memcpy(before, body, len);
	frame->len = change_body(how, body, len, data, size) + tag;
	changed = frame->len != len + tag || memcmp(before, body, len);
	npamp_frame_write(wire, frame);
	check(!tag || frame_seal(&key, frame, wire));
	return changed;
}

static void start(unsigned int choice)
{
	static EVP_PKEY *identity;
	static size_t count;

	if (!identity) {
		check(crypto_init());
		identity = EVP_PKEY_Q_keygen(NULL, NULL, "ED25519");
		while (npamp_generations[count].alpn)
			count++;
	}
	for (int server = 0; server < 2; server++)
		handshake_start(&ends[server], &npamp_generations[choice % count],
				identity, server);
}

void fuzz(const unsigned char *data, size_t size)
{
	static const bool from_server[] = { false, true, true, false };
	unsigned int choice = take_choice(&data, &size), target = choice & 3;
	enum change how = choice >> 2 & 3;
	bool changed = false, done;

	if (size > MAX_BODY)
		return;
	start(choice >> 4);
	for (unsigned int i = 0; i < ARRAY_SIZE(from_server) && ends[from_server[i]].out_len; i++) {
		bool server = from_server[i];
		struct npamp_frame frame = take_frame(&ends[server]);

		if (i == target && how == REPLACE_FRAME) {
			changed = true;
			feed(&ends[!server], data, size);
			continue;
		}
		if (i == target)
			changed = change_frame(&frame, server, how, data, size);
		feed(&ends[!server], wire, NPAMP_FRAME_HEADER + frame.len);
	}
	done = ends[0].state == HANDSHAKE_DONE && ends[1].state == HANDSHAKE_DONE;
	check(done == !changed);
	check(!done || !memcmp(ends[0].master, ends[1].master, HASH_SIZE));
	handshake_end(&ends[0]);
	handshake_end(&ends[1]);
}
