// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>
#include <openssl/err.h>

#include "proto/npamp_wire.h"
#include "peer.h"

#define TLV_KEY_UPDATE	0x0017

const struct npamp_generation *peers_generation;

static int tcp_socket(const char *ip, int port, typeof(bind) *attach)
{
	struct addrinfo hints = { .ai_flags = AI_NUMERICHOST }, *found;
	char service_text[8];
	int fd;

	sprintf(service_text, "%d", port);
	if (getaddrinfo(ip, service_text, &hints, &found))
		return -1;
	fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (set_timeout(fd, SO_RCVTIMEO, PATIENCE_MS) ||
	    attach(fd, found->ai_addr, found->ai_addrlen))
		fd = complain("TCP, port %d: %m", port) - 1;
	freeaddrinfo(found);
	return fd;
}

int tcp_listen(const char *ip, int *port)
{
	static int next_port = 8000;
	int fd = tcp_socket(ip, next_port, bind);

	*port = next_port++;
	return listen(fd, 64) ?: fd;
}

int tcp_dial(const char *ip, int port)
{
	return tcp_socket(ip, port, connect);
}

static SSL_CTX *usual;

bool peers_init(void)
{
	usual = crypto_init() ? tls_context_new() : NULL;
	return usual || complain("OpenSSL lacks an algorithm");
}

/* OpenSSL writes to memory, so that a test decides how TCP gets it. */
static bool attach(struct peer *peer, int fd, bool is_server)
{
	peer->fd = fd;
	peer->updates = 0;
	peer->tx_root.steps = 0;
	peer->rx_root.steps = 0;
	memset(peer->tx, 0, sizeof(peer->tx));
	memset(peer->rx, 0, sizeof(peer->rx));
	if (fcntl(fd, F_SETFL, O_NONBLOCK) || set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1) ||
	    !session_start(&peer->session, peer->tls ?: usual, identity_of(peer->who), fd,
			   is_server, peer->tls ? NULL : peers_generation))
		return complain("the peer has no connection: %m");
	SSL_set0_wbio(peer->session.tls.ssl, BIO_new(BIO_s_mem()));
	return true;
}

bool peer_dial(struct peer *peer, const char *ip, int port)
{
	return attach(peer, tcp_dial(ip, port), false);
}

bool peer_accept(struct peer *peer, int listener)
{
	return attach(peer, accept4(listener, NULL, NULL, SOCK_CLOEXEC), true);
}

void peer_close(struct peer *peer)
{
	session_end(&peer->session);
	close(peer->fd);
}

static bool await(struct peer *peer, short events)
{
	return becomes(peer->fd, events, PATIENCE_MS) || complain("the peer waited in vain");
}

bool peer_flush(struct peer *peer, size_t keep)
{
	BIO *held = SSL_get_wbio(peer->session.tls.ssl);
	char *data, sink[65536];
	size_t len;
	ssize_t n;

	while ((len = BIO_get_mem_data(held, &data)) > keep) {
		len -= keep;
		if (len > (peer->segment ?: sizeof(sink)))
			len = peer->segment ?: sizeof(sink);
		n = write(peer->fd, data, len);
		if (n < 0 && (errno != EAGAIN || !await(peer, POLLOUT)))
			return false;
		if (n > 0)
			BIO_read(held, sink, n);
		/* Lets the receiver run, so that it sees the pieces. */
		if (peer->segment)
			usleep(100);
	}
	return true;
}

static bool shake_with_other_generation(struct peer *peer)
{
	struct session *session = &peer->session;
	SSL *ssl = session->tls.ssl;

	while (SSL_do_handshake(ssl) <= 0)
		if (!SSL_want_read(ssl) || !peer_flush(peer, 0) || !await(peer, POLLIN))
			return false;
	handshake_start(&session->handshake, peer->generation, session->identity,
			SSL_is_server(ssl));
	session->tls_done = true;
	return true;
}

static bool shake_until(struct peer *peer, enum session_status goal)
{
	if (peer->generation && !peer->session.tls_done && !shake_with_other_generation(peer))
		return false;
	for (;;) {
		enum session_status status = session_step(&peer->session);

		peer_flush(peer, 0);
		if (status == goal)
			return true;
		if (status == SESSION_PROVED)
			handshake_admit(&peer->session.handshake);
		else if (status == SESSION_FAILED || !await(peer, POLLIN))
			return false;
	}
}

bool peer_shake_half(struct peer *peer)
{
	return shake_until(peer, SESSION_PROVED);
}

bool peer_shake(struct peer *peer)
{
	return shake_until(peer, SESSION_DONE);
}

bool peer_write(struct peer *peer, const void *data, size_t len)
{
	size_t step = peer->record ?: len;

	for (size_t at = 0; at < len; at += step)
		if (SSL_write(peer->session.tls.ssl, data + at,
			      len - at < step ? len - at : step) <= 0)
			return complain("SSL_write failed");
	return peer->holding || peer_flush(peer, 0);
}

/* Sets errno to ETIMEDOUT, or to EPIPE at the connection's end. */
static bool read_exactly(struct peer *peer, u8 *to, size_t len)
{
	SSL *ssl = peer->session.tls.ssl;

	while (len) {
		int n;

		ERR_clear_error();
		n = SSL_read(ssl, to, len);
		if (n > 0) {
			to += n;
			len -= n;
		} else if (SSL_get_error(ssl, n) != SSL_ERROR_WANT_READ) {
			errno = EPIPE;
			return false;
		} else if (!await(peer, POLLIN)) {
			errno = ETIMEDOUT;
			return false;
		}
	}
	return true;
}

static struct flow *flow_of(struct peer *peer, bool sending, u16 channel)
{
	struct flow *flow = &(sending ? peer->tx : peer->rx)[channel % PEER_CHANNELS];
	struct root *root = sending ? &peer->tx_root : &peer->rx_root;
	struct handshake *hs = &peer->session.handshake;

	if (!root->steps)
		memcpy(root->secret, hs->master, HASH_SIZE);
	if (!flow->keyed)
		flow->keyed = keys_traffic(root->secret, hs->server == sending, flow->epoch,
					   channel, &flow->key);
	return flow;
}

static void next_epoch(struct flow *flow)
{
	*flow = (struct flow){ .epoch = flow->epoch + 1 };
}

size_t peer_reseal(struct peer *peer, const void *payload, size_t len)
{
	struct npamp_frame *frame = &peer->frame;

	peer->wire = realloc(peer->wire, NPAMP_FRAME_HEADER + frame->len);
	npamp_frame_write(peer->wire, frame);
	memcpy(peer->wire + NPAMP_FRAME_HEADER, payload, len);
	if (frame->flags & NPAMP_FRAME_ENC)
		frame_seal(&flow_of(peer, true, frame->channel)->key, frame, peer->wire);
	return NPAMP_FRAME_HEADER + frame->len;
}

size_t peer_seal(struct peer *peer, u16 channel, u16 type, const void *payload, size_t len)
{
	peer->frame = (struct npamp_frame){
		.seq = flow_of(peer, true, channel)->seq++,
		.len = len + NPAMP_FRAME_TAG,
		.type = type,
		.channel = channel,
		.flags = NPAMP_FRAME_ENC,
	};
	return peer_reseal(peer, payload, len);
}

bool peer_send_frame(struct peer *peer, u16 channel, u16 type, const void *payload, size_t len)
{
	size_t size = peer_seal(peer, channel, type, payload, len);

	return peer_write(peer, peer->wire, size);
}

static const struct npamp_generation *generation_of(const struct peer *peer)
{
	return peer->session.handshake.generation;
}

/* Also the other way round. */
static u16 wire_id(const struct peer *peer, u16 id)
{
	u16 nlip = generation_of(peer)->number > 2 ? 6 : NLIP;

	return id == NLIP ? nlip : id == nlip ? NLIP : id;
}

static size_t build_payload(const struct peer *peer, u8 *out, const char *hex)
{
	size_t len = cbor_build(out, hex);

	if (peer->literal || generation_of(peer)->id_size == 1 || len < 5 ||
	    get_unaligned_be16(out) != 0x0010)
		return len;
	memmove(out + 5, out + 4, len - 4);
	put_unaligned_be16(get_unaligned_be16(out + 2) + 1, out + 2);
	put_unaligned_be16(wire_id(peer, out[5]), out + 4);
	return len + 1;
}

bool peer_send_hex(struct peer *peer, u16 channel, u16 type, const char *hex)
{
	u8 payload[1024];

	return peer_send_frame(peer, channel, type, payload, build_payload(peer, payload, hex));
}

static bool send_epoch(struct peer *peer, u16 channel, u16 type, u64 epoch)
{
	u8 value[8], tlv[NPAMP_TLV_HEADER + sizeof(value)];

	put_unaligned_be64(epoch, value);
	npamp_tlv_put(tlv, TLV_KEY_UPDATE, value, sizeof(value));
	return peer_send_frame(peer, channel, type, tlv, sizeof(tlv));
}

bool peer_update_key(struct peer *peer, u16 channel)
{
	struct flow *flow = flow_of(peer, true, channel);
	bool ok = send_epoch(peer, channel, NPAMP_FRAME_KEY_UPDATE, flow->epoch + 1);

	next_epoch(flow);
	return ok;
}

bool peer_ack_update(struct peer *peer, u16 channel, u64 epoch)
{
	return send_epoch(peer, channel, NPAMP_FRAME_KEY_UPDATE_ACK, epoch);
}

static bool is_stream(u16 protocol)
{
	return protocol == STREAM || protocol == NLIP || protocol == LMOS;
}

static struct npamp_msg message_of(const struct npamp_record *record)
{
	const u8 *id = (const u8 *)record_id(record);
	bool final = record->kind == NPAMP_END || record->kind == NPAMP_CANCEL ||
		     (record->kind == NPAMP_RESPONSE && !(record->flags & NPAMP_F_MORE));

	return (struct npamp_msg){
		.kind = record->kind,
		.flags = record->flags,
		.protocol = record->protocol ?: OPAQUE,
		.content = record->content ?:
			   record->protocol == HTTP ? NPAMP_CONTENT_CBOR : NPAMP_CONTENT_JSON,
		.label = record->label,
		.error = record->error,
		.event_id = record->event_id,
		.id = id,
		.id_len = record->id_len,
		.method = id + record->id_len,
		.method_len = record->method_len,
		.payload = (const u8 *)record_payload(record),
		.payload_len = record_payload_size(record),
		.envelope_flags = final ? NPAMP_ENVELOPE_FINAL : 0,
		.has_control = is_stream(record->protocol) && record->kind >= NPAMP_EVENT,
	};
}

size_t peer_seal_msg(struct peer *peer, const struct msg *msg)
{
	size_t room = msg->size + 2048, size;
	u8 *record = malloc(room), *payload = malloc(room), *end;
	struct npamp_msg out;

	record_build(record, msg);
	out = message_of((void *)record);
	out.protocol = wire_id(peer, out.protocol);
	end = mempcpy(npamp_wire_write_head(payload, &out, generation_of(peer)), out.payload,
		      out.payload_len);
	size = peer_seal(peer, BRIDGE, npamp_wire_frame_type(&out), payload, end - payload);
	free(payload);
	free(record);
	return size;
}

bool peer_send(struct peer *peer, const struct msg *msg)
{
	size_t size = peer_seal_msg(peer, msg);

	return peer_write(peer, peer->wire, size);
}

struct npamp_span peer_payload(const struct peer *peer)
{
	return (struct npamp_span){
		peer->wire + NPAMP_FRAME_HEADER, peer->frame.len - NPAMP_FRAME_TAG
	};
}

/* Quiet if the connection ends between frames, and then errno is EPIPE. */
static bool read_frame(struct peer *peer)
{
	struct npamp_frame *frame = &peer->frame;
	u8 header[NPAMP_FRAME_HEADER];
	struct flow *flow;

	if (!read_exactly(peer, header, sizeof(header)))
		return false;
	errno = EBADMSG;
	if (!npamp_frame_read(header, frame) || frame->flags != NPAMP_FRAME_ENC ||
	    frame->len > NPAMP_MAX_FRAME - sizeof(header))
		return complain("the peer read a bad header");
	peer->wire = memcpy(realloc(peer->wire, sizeof(header) + frame->len), header,
			    sizeof(header));
	flow = flow_of(peer, false, frame->channel);
	if (read_exactly(peer, peer->wire + sizeof(header), frame->len) &&
	    frame->seq == flow->seq++ && frame_open(&flow->key, frame, peer->wire))
		return true;
	errno = EBADMSG;
	return complain("frame %#x, number %llu, is cut, misnumbered or wrongly sealed",
			frame->type, frame->seq);
}

bool peer_read(struct peer *peer)
{
	while (read_frame(peer)) {
		struct flow *flow = flow_of(peer, false, peer->frame.channel);
		struct npamp_span payload = peer_payload(peer);
		struct npamp_tlv tlv;

		if (peer->ratchets && peer->frame.channel == CONTROL &&
		    peer->frame.type >= NPAMP_FRAME_RATCHET) {
			if (!peer_follow_ratchet(peer))
				return false;
			continue;
		}
		if (peer->frame.type != NPAMP_FRAME_KEY_UPDATE)
			return true;
		if (!npamp_tlv_take(&payload, &tlv) || payload.len || tlv.type != TLV_KEY_UPDATE ||
		    tlv.value.len != 8 || get_unaligned_be64(tlv.value.data) != flow->epoch + 1)
			return complain("a bad KEY_UPDATE");
		next_epoch(flow);
		peer->updates++;
		if (peer->ratchets && !peer_ack_update(peer, peer->frame.channel, flow->epoch))
			return false;
	}
	return complain("the peer read no frame: %m");
}

static bool unexpected(const struct peer *peer)
{
	struct npamp_span payload = peer_payload(peer);
	char hex[2 * 80 + 1] = "";

	for (size_t i = 0; i < payload.len && i < sizeof(hex) / 2; i++)
		sprintf(hex + 2 * i, "%02x", payload.data[i]);
	return complain("the peer read frame %#x on channel %d: %s", peer->frame.type,
			peer->frame.channel, hex);
}

bool peer_gets_hex(struct peer *peer, u16 channel, u16 type, const char *hex)
{
	u8 octets[1024];
	struct npamp_span want = { octets, build_payload(peer, octets, hex) };

	if (!peer_read(peer))
		return false;
	return (peer->frame.channel == channel && peer->frame.type == type &&
		npamp_span_equal(peer_payload(peer), want)) || unexpected(peer);
}

static bool same_text(const u8 *data, u8 len, const char *want)
{
	return !want || (len == strlen(want) && !memcmp(data, want, len));
}

static bool same_payload(const struct npamp_msg *in, const struct msg *want)
{
	struct npamp_span payload = { want->data, want->size };
	u8 octets[1024];

	if (want->cbor)
		payload = (struct npamp_span){ octets, cbor_build(octets, want->cbor) };
	else if (want->data && !want->size)
		payload.len = strlen(want->data);
	return !payload.data ||
	       npamp_span_equal(payload, (struct npamp_span){ in->payload, in->payload_len });
}

bool peer_gets(struct peer *peer, const struct msg *want)
{
	struct npamp_msg in;

	if (!peer_read(peer))
		return false;
	if (peer->frame.channel != BRIDGE ||
	    !npamp_wire_read_envelope(peer->frame.type, peer_payload(peer), &in,
				      generation_of(peer)))
		return unexpected(peer);
	in.protocol = wire_id(peer, in.protocol);
	if (!npamp_wire_read_rest(&in, is_stream(in.protocol)))
		return unexpected(peer);
	if (in.kind == NPAMP_RESPONSE && in.protocol == HTTP &&
	    !(in.envelope_flags & NPAMP_ENVELOPE_FINAL))
		in.flags |= NPAMP_F_MORE;
	return (in.kind == want->kind && in.flags == want->flags && in.error == want->error &&
		(!want->protocol || in.protocol == want->protocol) &&
		(!want->label || in.label == want->label) &&
		(!want->event_id || in.event_id == want->event_id) &&
		same_text(in.id, in.id_len, want->id) &&
		same_text(in.method, in.method_len, want->method) && same_payload(&in, want)) ||
	       unexpected(peer);
}

bool peer_is_asked(struct peer *peer)
{
	return peer_gets_hex(peer, DISCOVERY, 0x0104, "a2 00190104 01<catalog>");
}

bool peer_settles(struct peer *peer)
{
	return peer_send_hex(peer, CONTROL, NPAMP_FRAME_PING, "") &&
	       peer_gets_hex(peer, CONTROL, NPAMP_FRAME_PONG, "");
}

bool peer_sees_end(struct peer *peer)
{
	while (read_frame(peer))
		if (peer->frame.type != NPAMP_FRAME_CLOSE && peer->frame.type != NPAMP_FRAME_ERROR)
			return unexpected(peer);
	return errno == EPIPE;
}
