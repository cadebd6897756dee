// SPDX-License-Identifier: MIT
/*
 * One TCP connection, from handshake-accept to handshake-done.  It has no
 * timer: when the kernel gives up, it shuts the socket down.
 */
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "config/identity.h"
#include "daemon.h"
#include "session.h"

struct connection {
	LIST_ENTRY(connection) link;
	struct offer offer;
	struct sockaddr_storage remote;	/* a reset makes the socket forget it */
	__u32 events;		/* 0 until it is in the epoll set */
	struct session session;
};

static void connection_free(struct daemon *daemon, struct connection *c)
{
	/* The kernel shares the open file, so close() would leave it in the set. */
	if (c->events)
		epoll_ctl(daemon->epoll, EPOLL_CTL_DEL, c->offer.fd, NULL);
	close(c->offer.fd);
	session_end(&c->session);
	LIST_REMOVE(c, link);
	free(c);
}

static void log_failure(const struct connection *c, const char *cause, const char *detail)
{
	char host[NI_MAXHOST] = "?", port[NI_MAXSERV] = "?";

	getnameinfo((const struct sockaddr *)&c->remote, sizeof(c->remote), host,
		    sizeof(host), port, sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV);
	service_complain("handshake %s %s port %s failed: %s%s%s",
			 c->offer.server ? "from" : "to", host, port, cause,
			 detail ? ": " : "", detail ?: "");
}

/* After the kernel has given up, whatever we saw is only the effect of that. */
static void report(struct daemon *daemon, struct connection *c, int reason,
		   const char *cause, const char *detail)
{
	if (kernel_fail(&daemon->kernel, c->offer.id, reason) == -ENOENT)
		log_failure(c, "it timed out, or the application closed its socket", NULL);
	else
		log_failure(c, cause, detail);
}

static void report_errno(struct daemon *daemon, struct connection *c, const char *cause)
{
	if (errno == ENOTCONN)
		report(daemon, c, NPAMP_R_HANDSHAKE_CLOSED, "the other host hung up", NULL);
	else
		report(daemon, c, NPAMP_R_HANDSHAKE, cause, strerror(errno));
}

static void report_refusal(struct daemon *daemon, struct connection *c, const char *cause)
{
	char *detail = must(strdup(daemon->kernel.nl.error));

	report(daemon, c, NPAMP_R_HANDSHAKE, cause, detail);
	free(detail);
}

static bool admit(struct daemon *daemon, struct connection *c)
{
	struct handshake *hs = &c->session.handshake;
	int err = kernel_verify(&daemon->kernel, c->offer.id, hs->peer_key, hs->generation->number);
	char key[KEY_TEXT_SIZE], cause[80];

	if (!err) {
		handshake_admit(hs);
	} else if (err == -EKEYREJECTED) {
		sprintf(cause, "key %s refused", key_format(hs->peer_key, key));
		log_failure(c, cause, daemon->kernel.nl.error);
	} else {
		report_refusal(daemon, c, "the kernel did not check the key");
	}
	return !err;
}

/* OpenSSL holds the rest of one record at most; TCP holds all that follows. */
static void hand_over(struct daemon *daemon, struct connection *c)
{
	__u8 input[SSL3_RT_MAX_PLAIN_LENGTH];
	struct session *session = &c->session;
	SSL *ssl = session->tls.ssl;
	int len = SSL_pending(ssl) ? SSL_read(ssl, input, sizeof(input)) : 0;

	if (len < 0 || SSL_has_pending(ssl))
		report(daemon, c, NPAMP_R_HANDSHAKE, "OpenSSL read past the handshake", NULL);
	else if (tls_hand_to_kernel(&session->tls, c->offer.fd))
		report_errno(daemon, c, "cannot give kTLS its keys");
	else if (kernel_complete(&daemon->kernel, c->offer.id, session->handshake.master,
				 input, len))
		report_refusal(daemon, c, "the kernel did not take the connection");
}

static bool await(struct daemon *daemon, struct connection *c, __u32 events)
{
	struct epoll_event event = { .events = events, .data.ptr = c };

	if (c->events != events &&
	    epoll_ctl(daemon->epoll, c->events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD,
		      c->offer.fd, &event)) {
		report_errno(daemon, c, "epoll");
		return false;
	}
	c->events = events;
	return true;
}

/* Returns whether the connection goes on. */
static bool advance(struct daemon *daemon, struct connection *c)
{
	switch (session_step(&c->session)) {
	case SESSION_READ:
		return await(daemon, c, EPOLLIN);
	case SESSION_WRITE:
		return await(daemon, c, EPOLLOUT);
	case SESSION_PROVED:
		return admit(daemon, c) && advance(daemon, c);
	case SESSION_DONE:
		hand_over(daemon, c);
		break;
	case SESSION_FAILED:
		report(daemon, c, c->session.reason, c->session.error, NULL);
		break;
	}
	return false;
}

void connection_step(struct daemon *daemon, struct connection *c)
{
	if (!advance(daemon, c))
		connection_free(daemon, c);
}

static bool prepare(struct daemon *daemon, struct connection *c)
{
	socklen_t len = sizeof(c->remote);
	int fd = c->offer.fd, on = 1;

	if (getpeername(fd, (struct sockaddr *)&c->remote, &len) ||
	    fcntl(fd, F_SETFL, O_NONBLOCK) ||
	    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)))
		report_errno(daemon, c, "TCP");
	else if (tls_prepare_kernel(fd))
		report_errno(daemon, c, "cannot attach kTLS (modprobe tls)");
	else if (!session_start(&c->session, daemon->tls, daemon->identity, fd,
				c->offer.server, c->offer.pinned))
		report(daemon, c, NPAMP_R_HANDSHAKE, "out of memory", NULL);
	else
		return true;
	return false;
}

void connection_start(struct daemon *daemon, const struct offer *offer)
{
	struct connection *c = must(calloc(1, sizeof(*c)));

	c->offer = *offer;
	LIST_INSERT_HEAD(&daemon->connections, c, link);
	if (!prepare(daemon, c) || !advance(daemon, c))
		connection_free(daemon, c);
}

/* The kernel fails them when the netlink socket closes. */
void connections_drop(struct daemon *daemon)
{
	while (!LIST_EMPTY(&daemon->connections))
		connection_free(daemon, LIST_FIRST(&daemon->connections));
}
