// SPDX-License-Identifier: MIT
/*
 * One TCP connection, from handshake-accept to handshake-done.  It has no
 * timer: when the kernel gives up, it shuts the socket down.
 */
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "config/identity.h"
#include "daemon.h"
#include "session.h"

struct connection {
	struct daemon *daemon;
	struct offer offer;
	struct sockaddr_storage remote;	/* a reset makes the socket forget it */
	struct session session;
};

static void connection_free(struct connection *c)
{
	close(c->offer.fd);
	session_end(&c->session);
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
static void report(struct connection *c, int reason, const char *cause, const char *detail)
{
	if (kernel_fail(&c->daemon->kernel, c->offer.id, reason) == -ENOENT)
		log_failure(c, "it timed out, gave way to another, or its socket was closed", NULL);
	else
		log_failure(c, cause, detail);
}

static void report_errno(struct connection *c, const char *cause)
{
	if (errno == ENOTCONN)
		report(c, NPAMP_R_HANDSHAKE_CLOSED, "the other host hung up", NULL);
	else
		report(c, NPAMP_R_HANDSHAKE, cause, strerror(errno));
}

static void report_refusal(struct connection *c, const char *cause)
{
	char *detail = must(strdup(c->daemon->kernel.nl.error));

	report(c, NPAMP_R_HANDSHAKE, cause, detail);
	free(detail);
}

static bool admit(struct connection *c)
{
	struct handshake *hs = &c->session.handshake;
	char key[KEY_TEXT_SIZE], cause[80];
	int err;

	err = kernel_verify(&c->daemon->kernel, c->offer.id, hs->peer_key, hs->generation->number);
	if (!err) {
		handshake_admit(hs);
	} else if (err == -EKEYREJECTED) {
		sprintf(cause, "key %s refused", key_format(hs->peer_key, key));
		log_failure(c, cause, c->daemon->kernel.nl.error);
	} else {
		report_refusal(c, "the kernel did not check the key");
	}
	return !err;
}

/* OpenSSL holds the rest of one record at most; TCP holds all that follows. */
static void hand_over(struct connection *c)
{
	__u8 input[SSL3_RT_MAX_PLAIN_LENGTH];
	struct session *session = &c->session;
	SSL *ssl = session->tls.ssl;
	int len = SSL_pending(ssl) ? SSL_read(ssl, input, sizeof(input)) : 0;

	if (len < 0 || SSL_has_pending(ssl))
		report(c, NPAMP_R_HANDSHAKE, "OpenSSL read past the handshake", NULL);
	else if (!session->tls.rx.known || !session->tls.tx.known)
		report(c, NPAMP_R_HANDSHAKE, "OpenSSL did not give its secrets", NULL);
	else if (kernel_complete(&c->daemon->kernel, c->offer.id, session, input, len))
		report_refusal(c, "the kernel did not take the connection");
}

static void connection_step(int fd, short what, void *c);

static bool await(struct connection *c, short what)
{
	if (!event_base_once(c->daemon->base, c->offer.fd, what, connection_step, c, NULL))
		return true;
	report_errno(c, "cannot wait for it");
	return false;
}

/* Returns whether the connection goes on. */
static bool advance(struct connection *c)
{
	switch (session_step(&c->session)) {
	case SESSION_READ:
		return await(c, EV_READ);
	case SESSION_WRITE:
		return await(c, EV_WRITE);
	case SESSION_PROVED:
		return admit(c) && advance(c);
	case SESSION_DONE:
		hand_over(c);
		break;
	case SESSION_FAILED:
		report(c, c->session.reason, c->session.error, NULL);
		break;
	}
	return false;
}

static void connection_step(int fd, short what, void *c)
{
	if (!advance(c))
		connection_free(c);
}

static bool prepare(struct connection *c)
{
	socklen_t len = sizeof(c->remote);
	int fd = c->offer.fd, on = 1;

	if (getpeername(fd, (struct sockaddr *)&c->remote, &len) ||
	    fcntl(fd, F_SETFL, O_NONBLOCK) ||
	    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)))
		report_errno(c, "TCP");
	else if (!session_start(&c->session, c->daemon->tls, c->daemon->identity, fd,
				c->offer.server, c->offer.pinned))
		report(c, NPAMP_R_HANDSHAKE, "out of memory", NULL);
	else
		return true;
	return false;
}

void connection_start(struct daemon *daemon, const struct offer *offer)
{
	struct connection *c = must(calloc(1, sizeof(*c)));

	c->offer = *offer;
	c->daemon = daemon;
	if (!prepare(c) || !advance(c))
		connection_free(c);
}
