// SPDX-License-Identifier: GPL-2.0

#include "policy/npamp_genl.h"
#include "tcp/npamp_advertiser.h"
#include "tcp/npamp_inet.h"
#include "tcp/npamp_remote.h"
#include "tcp/npamp_subscriber.h"
#include "tcp/npamp_tcp_rx.h"
#include "tcp/npamp_tcp_tx.h"
#include "tcp/npamp_transport.h"

/* Closing waits this long for the peer's end of file. */
#define LINGER		(30 * HZ)
/* After close(), output waits this long for a peer that takes none of it. */
#define FLUSH_LIMIT	(15 * 60 * HZ)
#define LINGER_POLL	(HZ / 4)

/*
 * We wait on the socket as poll() would, and leave its callbacks alone, because it
 * may outlive the module in the daemon's hands.
 */
static int socket_event(struct wait_queue_entry *entry, unsigned int mode, int sync, void *key)
{
	struct npamp_tcp *tcp = container_of(entry, struct npamp_tcp, events);

	if (key_to_poll(key) & EPOLLOUT)
		npamp_tcp_kick(tcp);
	else if (key_to_poll(key) & EPOLLIN)
		npamp_tcp_offer_input(tcp);
	else
		npamp_tcp_input(tcp);
	return 0;
}

static void erase_keys_and_buffers(struct npamp_tcp *tcp)
{
	npamp_cipher_erase(&tcp->tx_cipher);
	npamp_cipher_erase(&tcp->rx_cipher);
	npamp_tls_erase(&tcp->tls);
	npamp_staged_free(&tcp->tx);
	npamp_staged_free(&tcp->rx);
}

static void tear_down(struct npamp_tcp *tcp)
{
	struct npamp_assoc *assoc = tcp->end->assoc;
	struct socket *sock = tcp->sock;

	npamp_tcp_end(tcp, NPAMP_R_PEER_CLOSED);

	/* Taking this lock also waits for the hand-over to finish. */
	mutex_lock(&assoc->nn->lock);
	remove_wait_queue(&sock->wq.wait, &tcp->events);
	list_del_init(&tcp->list);
	list_del_init(&tcp->ratchet.jobs);
	mutex_unlock(&assoc->nn->lock);
	timer_delete_sync(&tcp->offer_timer);

	/* A task that seals or opens frames has left after this, and no other begins. */
	mutex_lock(&tcp->rx_lock);
	mutex_lock(&tcp->tx_lock);
	WRITE_ONCE(tcp->sock, NULL);
	mutex_unlock(&tcp->tx_lock);
	mutex_unlock(&tcp->rx_lock);

	npamp_ratchet_stop(&tcp->ratchet);
	erase_keys_and_buffers(tcp);
	/* A reset, because output that was cut short must not look complete. */
	if (READ_ONCE(tcp->broken))
		sock_no_linger(sock->sk);
	npamp_inet_close(sock);

	npamp_assoc_lock(assoc);
	npamp_tcp_drop_output(tcp);
	npamp_assoc_commit(assoc);
	npamp_assoc_put(assoc);
}

static bool output_is_pending(struct npamp_tcp *tcp)
{
	return !READ_ONCE(tcp->output_failed) && (READ_ONCE(tcp->output) != NPAMP_OUTPUT_DONE ||
						   READ_ONCE(tcp->sock->sk->sk_wmem_queued));
}

/* Releasing the socket with input unread would reset it, and destroy what we sent. */
static bool has_closed(struct npamp_tcp *tcp)
{
	struct npamp_end *remote = tcp->end;
	bool pending = output_is_pending(tcp);
	bool paused = !READ_ONCE(remote->closed) &&
		      (pending || !npamp_end_await_room(remote, false));

	if (READ_ONCE(tcp->input_ended) &&
	    (READ_ONCE(tcp->output) == NPAMP_OUTPUT_DONE || READ_ONCE(tcp->output_failed)))
		return true;
	/* While the socket is open, either reader may take as long as it likes. */
	if (paused && !READ_ONCE(remote->peer->closed))
		WRITE_ONCE(tcp->progress, jiffies);
	if (!time_after(jiffies, READ_ONCE(tcp->progress) + (paused ? FLUSH_LIMIT : LINGER)))
		return false;
	if (pending)
		WRITE_ONCE(tcp->broken, true);
	return true;
}

static void serve_connection(struct work_struct *work)
{
	struct npamp_tcp *tcp = container_of(work, struct npamp_tcp, work.work);

	if (!tcp->sock)
		return;
	if (test_bit(NPAMP_TCP_INPUT, &tcp->flags))
		npamp_tcp_receive(tcp);
	npamp_tcp_transmit(tcp);

	/* Pairs with transport_changed(), which sets the time before this. */
	if (READ_ONCE(tcp->broken) || (smp_load_acquire(&tcp->closing) && has_closed(tcp)))
		tear_down(tcp);
	else if (READ_ONCE(tcp->closing))
		queue_delayed_work(npamp_wq, &tcp->work, LINGER_POLL);
}

static void transport_changed(struct npamp_transport *transport)
{
	struct npamp_tcp *tcp = npamp_tcp_of(transport);

	lockdep_assert_held(&tcp->end->assoc->lock);
	if (tcp->closing || !npamp_remote_is_finished(tcp->end))
		return;
	WRITE_ONCE(tcp->progress, jiffies);
	/* Pairs with the worker, which then measures from that time. */
	smp_store_release(&tcp->closing, true);
	tcp->end->wakeups |= NPAMP_WAKE_STATE;
	npamp_subscriber_stop(tcp);
}

static void transport_wake(struct npamp_end *end, u8 wakeups, bool room)
{
	struct npamp_tcp *tcp = npamp_tcp_of(end->assoc->transport);

	if (npamp_end_is_local(end)) {
		/* npamp_assoc_commit() has the barrier. */
		if (wakeups && waitqueue_active(&tcp->readers))
			wake_up_interruptible(&tcp->readers);
		return;
	}
	if (room)
		npamp_tcp_input(tcp);
	if (wakeups)
		npamp_tcp_kick(tcp);
}

static void transport_transmit(struct npamp_transport *transport)
{
	npamp_tcp_transmit(npamp_tcp_of(transport));
}

static int transport_wait_readable(struct npamp_transport *transport, long *timeo)
{
	return npamp_tcp_wait_readable(npamp_tcp_of(transport), timeo);
}

static bool transport_poll(struct npamp_transport *transport)
{
	struct npamp_tcp *tcp = npamp_tcp_of(transport);

	npamp_tcp_poll(tcp);
	return test_bit(NPAMP_TCP_ASKING, &tcp->flags);
}

static void transport_options_changed(struct npamp_transport *transport)
{
	npamp_advertiser_options_changed(npamp_tcp_of(transport));
}

static int transport_ask_catalogs(struct npamp_transport *transport, bool may_wait)
{
	return npamp_subscriber_ask(npamp_tcp_of(transport), may_wait);
}

static u64 transport_catalog_serial(struct npamp_transport *transport, u16 protocol)
{
	struct npamp_tcp *tcp = npamp_tcp_of(transport);

	return npamp_subscriber_serial(tcp, npamp_remote_wire_id(tcp->end->assoc, protocol));
}

static struct npamp_catalog *transport_make_catalog(struct npamp_transport *transport, u16 protocol)
{
	struct npamp_tcp *tcp = npamp_tcp_of(transport);

	return npamp_subscriber_catalog(tcp, npamp_remote_wire_id(tcp->end->assoc, protocol));
}

static bool put_keys(struct sk_buff *skb, struct npamp_cipher *cipher, int ratchet, int epoch)
{
	const struct npamp_key *key = npamp_cipher_key(cipher, NPAMP_CHANNEL_BRIDGE);

	/* The counts are only shown, so a stale one does no harm. */
	return !nla_put_u64_64bit(skb, ratchet, data_race(cipher->steps), NPAMP_A_SOCKET_PAD) &&
	       /* Likewise. */
	       !nla_put_u64_64bit(skb, epoch, data_race(key->epoch), NPAMP_A_SOCKET_PAD);
}

static bool transport_describe(struct npamp_transport *transport, struct sk_buff *skb)
{
	struct npamp_tcp *tcp = npamp_tcp_of(transport);

	return put_keys(skb, &tcp->tx_cipher, NPAMP_A_SOCKET_SEND_RATCHET,
			NPAMP_A_SOCKET_SEND_EPOCH) &&
	       put_keys(skb, &tcp->rx_cipher, NPAMP_A_SOCKET_RECV_RATCHET,
			NPAMP_A_SOCKET_RECV_EPOCH);
}

/* The worker itself may be the last to hold the association. */
static void transport_free(struct npamp_transport *transport)
{
	struct npamp_tcp *tcp = npamp_tcp_of(transport);

	if (npamp_tcp_is_worker(tcp))
		cancel_delayed_work(&tcp->work);
	else
		cancel_delayed_work_sync(&tcp->work);
	npamp_advertiser_free(tcp->advertiser);
	npamp_subscriber_free(tcp->subscriber);
	mem_cgroup_put(tcp->memcg);
	kfree(tcp);
}

static const struct npamp_transport_ops transport_ops = {
	.changed = transport_changed,
	.wake = transport_wake,
	.transmit = transport_transmit,
	.wait_readable = transport_wait_readable,
	.poll = transport_poll,
	.options_changed = transport_options_changed,
	.ask_catalogs = transport_ask_catalogs,
	.catalog_serial = transport_catalog_serial,
	.make_catalog = transport_make_catalog,
	.describe = transport_describe,
	.free = transport_free,
};

static void init_connection(struct npamp_tcp *tcp, const struct npamp_tcp_keys *keys)
{
	tcp->transport.ops = &transport_ops;
	init_waitqueue_func_entry(&tcp->events, socket_event);
	init_waitqueue_head(&tcp->readers);
	INIT_DELAYED_WORK(&tcp->work, serve_connection);
	timer_setup(&tcp->offer_timer, npamp_tcp_offer_expired, 0);
	INIT_LIST_HEAD(&tcp->answers);
	npamp_ratchet_init(&tcp->ratchet);
	mutex_init(&tcp->tx_lock);
	mutex_init(&tcp->rx_lock);
	npamp_tls_init(&tcp->tls, &keys->tls, !keys->server);
	npamp_cipher_init(&tcp->tx_cipher,
			  keys->server ? NPAMP_SERVER_TO_CLIENT : NPAMP_CLIENT_TO_SERVER,
			  keys->master);
	npamp_cipher_init(&tcp->rx_cipher,
			  keys->server ? NPAMP_CLIENT_TO_SERVER : NPAMP_SERVER_TO_CLIENT,
			  keys->master);
	tcp->unconfirmed = !keys->server;
	tcp->established = jiffies;
}

/*
 * Make a connection and its association, with neither a TCP socket nor a local end yet.
 * The caller goes on to npamp_tcp_attach() and npamp_tcp_start(), or else to
 * npamp_tcp_free_unused().
 */
struct npamp_tcp *npamp_tcp_alloc(struct npamp_net *nn, struct mem_cgroup *memcg,
				  const struct npamp_tcp_keys *keys)
{
	struct npamp_assoc *assoc = npamp_assoc_alloc(nn);
	struct npamp_tcp *tcp;

	lockdep_assert_not_held(&nn->lock);
	if (!assoc)
		return NULL;
	tcp = kzalloc(sizeof(*tcp), GFP_KERNEL_ACCOUNT);
	if (!tcp) {
		npamp_assoc_free(assoc);
		return NULL;
	}
	init_connection(tcp, keys);
	tcp->memcg = npamp_memcg_get(memcg);
	tcp->end = &assoc->end[!keys->server];
	assoc->transport = &tcp->transport;
	if (!keys->input.len)
		return tcp;

	if (!npamp_staged_alloc(&tcp->rx, assoc, keys->input.len)) {
		npamp_tcp_free_unused(tcp);
		return NULL;
	}
	memcpy(tcp->rx.buf->data + tcp->rx.start, keys->input.data, keys->input.len);
	tcp->rx.end += keys->input.len;
	return tcp;
}

void npamp_tcp_free_unused(struct npamp_tcp *tcp)
{
	erase_keys_and_buffers(tcp);
	npamp_assoc_free(tcp->end->assoc);
}

/* Make @nsk the local end, and take over the file in @setup. */
void npamp_tcp_attach(struct npamp_tcp *tcp, struct npamp_sock *nsk,
		      const struct npamp_tcp_setup *setup)
{
	struct npamp_assoc *assoc = tcp->end->assoc;

	lockdep_assert_held(&assoc->nn->lock);
	tcp->sock = setup->sock;
	tcp->transport.peer = setup->peer;
	tcp->transport.remote = setup->remote;
	npamp_control_init(&tcp->control, setup->flow_control && setup->generation->flow_control);
	npamp_sock_attach(nsk, tcp->end->peer);
	tcp->end->socket_id = nsk->id;
	tcp->end->sender.peer = tcp->transport.peer.name;
	tcp->end->peer->sender.service = &tcp->transport.remote;
	assoc->generation = setup->generation;
	list_add_tail(&tcp->list, &assoc->nn->tcp->connections);
}

/* Begin to read, once the socket is established.  Frames may have come with the handshake. */
void npamp_tcp_start(struct npamp_tcp *tcp)
{
	lockdep_assert_held(&tcp->end->assoc->nn->lock);
	npamp_ratchet_start(&tcp->ratchet);
	add_wait_queue(&tcp->sock->wq.wait, &tcp->events);
	npamp_tcp_input(tcp);
}
