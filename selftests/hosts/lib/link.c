// SPDX-License-Identifier: MIT
#include <errno.h>
#include <unistd.h>

#include "link.h"

bool link_begin(struct link *link)
{
	const char *ip = link->ip ?: "127.0.0.1";
	int port;

	link->app = -1;
	link->listener = (link->host_dials ? tcp_listen : app_listen)(ip, &port);
	if (link->listener < 0)
		return false;
	if (!link->host_dials)
		return peer_dial(&link->peer, ip, port);
	app_dial(&link->dialing, ip, port);
	return peer_accept(&link->peer, link->listener);
}

bool link_finish(struct link *link)
{
	if (!link->host_dials)
		link->app = app_accept(link->listener);
	else if (app_connected(&link->dialing))
		link->app = link->dialing.fd;
	return link->app >= 0;
}

bool link_open(struct link *link)
{
	return link_begin(link) &&
	       (peer_shake(&link->peer) || complain("the peer: %s", link->peer.session.error)) &&
	       link_finish(link);
}

void link_close(struct link *link)
{
	peer_close(&link->peer);
	close(link->app);
	close(link->listener);
}

bool app_gets(int fd, const struct msg *want)
{
	long size = record_recv(fd, 0);

	return size > 0 ? record_is(got, want) : complain("recv: %ld", size);
}

bool app_sends(int fd, const struct msg *msg)
{
	long size = record_send(fd, msg, 0);

	return size > 0 || complain("send: errno %ld", -size);
}

bool app_is_idle(int fd)
{
	long size = record_recv(fd, MSG_DONTWAIT);

	if (size > 0)
		record_is(got, &(struct msg){});
	return size == -EAGAIN || complain("recv: %ld, where nothing should come", size);
}

bool link_works(struct link *link)
{
	struct peer *peer = &link->peer;

	return app_sends(link->app, MSG(REQUEST, .cookie = 99, .id = "out", .data = "a")) &&
	       peer_gets(peer, MSG(REQUEST, .id = "out", .data = "a")) &&
	       peer_send(peer, MSG(RESPONSE, .id = "out", .data = "b")) &&
	       app_gets(link->app, MSG(RESPONSE, .cookie = 99, .data = "b")) &&
	       peer_send(peer, MSG(REQUEST, .id = "in", .data = "c")) &&
	       app_gets(link->app, MSG(REQUEST, .id = "in", .data = "c")) &&
	       app_sends(link->app, MSG(RESPONSE, .handle = got->handle, .data = "d")) &&
	       peer_gets(peer, MSG(RESPONSE, .id = "in", .data = "d"));
}

bool host_serves(bool host_dials)
{
	struct link link = { .host_dials = host_dials };

	if (!link_open(&link) || !link_works(&link))
		return complain("a good peer is not served");
	link_close(&link);
	return true;
}

bool link_open_exchanges(struct link *link)
{
	return app_sends(link->app, MSG(REQUEST, .cookie = 77, .id = "ours")) &&
	       peer_gets(&link->peer, MSG(REQUEST, .id = "ours")) &&
	       peer_send(&link->peer, MSG(REQUEST, .id = "theirs")) &&
	       app_gets(link->app, MSG(REQUEST, .id = "theirs"));
}

/* In either order.  The request has left the host, so a retry is not safe. */
bool link_exchanges_end(struct link *link, int reason)
{
	struct msg ours = { .kind = NPAMP_ERROR, .cookie = 77, .id = "ours" };
	struct msg theirs = { .kind = NPAMP_CANCEL, .id = "theirs" };
	bool ours_first;

	ours.error = NPAMP_E_NOT_DELIVERED;
	ours.reason = reason;
	theirs.error = NPAMP_E_NOT_DELIVERED;
	theirs.reason = reason;
	if (record_recv(link->app, 0) <= 0)
		return complain("no outcome");
	ours_first = got->cookie;
	return record_is(got, ours_first ? &ours : &theirs) &&
	       app_gets(link->app, ours_first ? &theirs : &ours) &&
	       (reason == NPAMP_R_PEER_CLOSED ? at_end(link->app) :
		refusal_is(link->app, record_recv(link->app, 0), reason)) &&
	       (record_send(link->app, MSG(REQUEST, .cookie = 1), 0) < 0 ||
		complain("a send succeeds after the end"));
}
