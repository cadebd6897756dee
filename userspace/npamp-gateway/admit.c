// SPDX-License-Identifier: MIT
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "admit.h"
#include "fields.h"

static struct npamp_span listen_host;
static bool any_uid, any_host, any_origin;
static __u32 *uids;
static size_t uid_count;

static bool has_any(const struct list *list)
{
	for (size_t i = 0; i < list->count; i++)
		if (!strcmp(list->at[i], "any"))
			return true;
	return false;
}

static struct npamp_span host_of(const char *authority)
{
	struct npamp_span host, port;

	return split_authority(npamp_str(authority), &host, &port) ? host : span_of(NULL, 0);
}

/* People copy an origin with the slash that a browser shows after it. */
static struct npamp_span origin_of(const char *url)
{
	struct npamp_span origin = npamp_str(url);

	origin.len -= origin.len && url[origin.len - 1] == '/';
	return origin;
}

static bool is_origin(struct npamp_span origin)
{
	const char *mark = memmem(origin.ptr, origin.len, "://", 3);
	struct npamp_span host, port;

	return npamp_span_is(origin, "null") ||
	       (mark && split_authority(span_of(mark + 3, origin.ptr + origin.len - mark - 3),
					&host, &port));
}

void admit_setup(struct npamp_span host)
{
	listen_host = host;
	any_uid = has_any(&settings.uids);
	any_host = has_any(&settings.hosts);
	any_origin = has_any(&settings.origins);

	uids = must(calloc(1 + settings.uids.count, sizeof(*uids)));
	uids[uid_count++] = geteuid();
	for (size_t i = 0; !any_uid && i < settings.uids.count; i++)
		uids[uid_count++] = parse_uid("--allow-uid", settings.uids.at[i]);
	for (size_t i = 0; i < settings.hosts.count; i++)
		if (!host_of(settings.hosts.at[i]).len)
			usage_error("--allow-host takes a host's name, not \"%s\"",
				    settings.hosts.at[i]);
	for (size_t i = 0; !any_origin && i < settings.origins.count; i++)
		if (!is_origin(origin_of(settings.origins.at[i])))
			usage_error("--allow-origin takes SCHEME://HOST[:PORT], not \"%s\"",
				    settings.origins.at[i]);
}

static void put_endpoint(__be32 ip[4], __be16 *port, const union socket_address *address)
{
	if (address->any.sa_family == AF_INET) {
		ip[0] = address->v4.sin_addr.s_addr;
		*port = address->v4.sin_port;
	} else {
		memcpy(ip, &address->v6.sin6_addr, sizeof(address->v6.sin6_addr));
		*port = address->v6.sin6_port;
	}
}

/* TCP has no SO_PEERCRED, so the kernel is asked for the other socket: sock_diag(7). */
static bool find_tcp_owner(int fd, const union socket_address *peer, __u32 *uid)
{
	struct {
		struct nlmsghdr header;
		struct inet_diag_req_v2 body;
	} request = {
		{ sizeof(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0 },
		{ .sdiag_family = peer->any.sa_family, .sdiag_protocol = IPPROTO_TCP,
		  .id.idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } },
	};
	struct {
		struct nlmsghdr header;
		struct inet_diag_msg body;
	} reply;
	union socket_address self;
	static int diag = -1;

	if (diag < 0)
		diag = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
	if (getsockname(fd, &self.any, &(socklen_t){ sizeof(self) }))
		return false;
	put_endpoint(request.body.id.idiag_src, &request.body.id.idiag_sport, peer);
	put_endpoint(request.body.id.idiag_dst, &request.body.id.idiag_dport, &self);
	if (send(diag, &request, sizeof(request), 0) < 0 ||
	    recv(diag, &reply, sizeof(reply), MSG_DONTWAIT) != sizeof(reply))
		return false;

	/* A closed socket has no inode and reads as root's.  A listener is a near miss. */
	*uid = reply.body.idiag_uid;
	return reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY && reply.body.idiag_inode &&
	       reply.body.idiag_state != TCP_LISTEN;
}

static bool find_unix_owner(int fd, __u32 *uid)
{
	struct ucred user;

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &user, &(socklen_t){ sizeof(user) }))
		return false;
	*uid = user.uid;
	return true;
}

bool admit_uid(__u32 uid)
{
	for (size_t i = 0; i < uid_count; i++)
		if (uids[i] == uid)
			return true;
	return any_uid;
}

const char *admit_connection(int fd)
{
	union socket_address peer;
	struct in6_addr ip;
	bool known;
	__u32 uid;

	if (getpeername(fd, &peer.any, &(socklen_t){ sizeof(peer) }))
		return "the client has left";
	if (peer.any.sa_family != AF_UNIX) {
		ip = ip_of(&peer.any);
		if (settings.allow_remote && !is_loopback(&ip))
			return NULL;
	}
	if (any_uid)
		return NULL;
	known = peer.any.sa_family == AF_UNIX ? find_unix_owner(fd, &uid) :
						find_tcp_owner(fd, &peer, &uid);
	if (!known)
		return "the client's user is unknown: it has left, or the kernel lacks tcp_diag";
	return admit_uid(uid) ? NULL : "this user is not admitted; see the gateway's --allow-uid";
}

static bool is_own_address(int fd, struct npamp_span host)
{
	struct in6_addr named, own;
	union socket_address self;

	if (!parse_ip(host, &named) || getsockname(fd, &self.any, &(socklen_t){ sizeof(self) }) ||
	    self.any.sa_family == AF_UNIX)
		return false;
	own = ip_of(&self.any);
	return IN6_ARE_ADDR_EQUAL(&named, &own);
}

/* Any other name may be a web page's, made to resolve to this host. */
static bool admits_host(int fd, struct npamp_span host)
{
	if (any_host || span_same_letters(host, listen_host) || names_this_host(host))
		return true;
	for (size_t i = 0; i < settings.hosts.count; i++)
		if (span_same_letters(host, host_of(settings.hosts.at[i])))
			return true;
	return is_own_address(fd, host);
}

/* Some WebSocket libraries give the URL that they connect to as their origin. */
static bool admits_origin(struct npamp_span origin, struct npamp_span authority)
{
	for (size_t i = 0; i < settings.origins.count; i++)
		if (span_same_letters(origin, origin_of(settings.origins.at[i])))
			return true;
	return skip_prefix(&origin, npamp_str("http://")) && span_same_letters(origin, authority);
}

const char *admit_request(int fd, const struct npamp_http *http, struct npamp_span host)
{
	bool has_origin = false, foreign_site = false;

	if (!admits_host(fd, host))
		return "a foreign Host; see the gateway's --allow-host";
	for (size_t i = 0; !any_origin && i < http->header_count; i++) {
		const struct npamp_field *field = &http->headers[i];

		if (span_is_caseless(field->name, "origin")) {
			if (!admits_origin(field->value, http->authority))
				return "a foreign Origin; see the gateway's --allow-origin";
			has_origin = true;
		} else if (span_is_caseless(field->name, "sec-fetch-site")) {
			foreign_site |= npamp_span_is(field->value, "cross-site") ||
					npamp_span_is(field->value, "same-site");
		}
	}
	/* A browser names no origin when a page only embeds or links to a URL. */
	return foreign_site && !has_origin ? "a request from another site needs an Origin" : NULL;
}

struct npamp_span admitted_origin(const struct npamp_http *http)
{
	struct npamp_span origin = header_value(http, "origin");

	if (!is_visible(origin) || !(any_origin || admits_origin(origin, http->authority)))
		origin.len = 0;
	return origin;
}
