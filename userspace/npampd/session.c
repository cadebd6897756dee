// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>
#include <openssl/err.h>

#include "session.h"

#define NO_ALPN	"the other host does not speak N-PAMP: no ALPN protocol in common"

bool session_start(struct session *session, SSL_CTX *context, EVP_PKEY *identity,
		   int fd, bool server, const struct npamp_generation *pinned)
{
	memset(session, 0, sizeof(*session));
	if (!EVP_PKEY_up_ref(identity))
		return false;
	session->identity = identity;
	return tls_start(&session->tls, context, fd, server, pinned);
}

void session_end(struct session *session)
{
	handshake_end(&session->handshake);
	tls_end(&session->tls);
	EVP_PKEY_free(session->identity);
}

static enum session_status fail(struct session *session, enum npamp_reason reason,
				const char *layer, const char *cause)
{
	session->reason = reason;
	snprintf(session->error, sizeof(session->error), "%s%s", layer, cause);
	return SESSION_FAILED;
}

static enum session_status hung_up(struct session *session)
{
	bool refused_us = SSL_is_server(session->tls.ssl) &&
			  session->handshake.state == HANDSHAKE_AUTH;

	return fail(session, NPAMP_R_HANDSHAKE_CLOSED, "the other host hung up",
		    refused_us ? " after it saw our key, which it may not list" : "");
}

/* Why a call to OpenSSL did not succeed. */
static enum session_status tls_status(struct session *session, int ret)
{
	int sys_errno = errno, kind = SSL_get_error(session->tls.ssl, ret);
	unsigned long error = ERR_peek_error();

	if (kind == SSL_ERROR_WANT_READ)
		return SESSION_READ;
	if (kind == SSL_ERROR_WANT_WRITE)
		return SESSION_WRITE;
	if (kind == SSL_ERROR_SYSCALL && sys_errno != ECONNRESET && sys_errno != EPIPE)
		return fail(session, NPAMP_R_LINK, "TCP: ", strerror(sys_errno));
	if (kind != SSL_ERROR_SSL)
		return hung_up(session);

	switch (ERR_GET_REASON(error)) {
	case SSL_R_UNEXPECTED_EOF_WHILE_READING:
		return hung_up(session);
	case SSL_R_NO_APPLICATION_PROTOCOL:
	case SSL_R_TLSV1_ALERT_NO_APPLICATION_PROTOCOL:
		return fail(session, NPAMP_R_ALPN, "", NO_ALPN);
	}
	return fail(session, NPAMP_R_HANDSHAKE, "TLS: ",
		    ERR_reason_error_string(error) ?: "unknown error");
}

static bool start_inner(struct session *session)
{
	const struct npamp_generation *generation = tls_generation(&session->tls);

	if (!generation)
		return false;
	handshake_start(&session->handshake, generation, session->identity,
			SSL_is_server(session->tls.ssl));
	session->tls_done = true;
	return true;
}

/* Returns what the call to OpenSSL did. */
static int move_octets(struct handshake *hs, SSL *ssl)
{
	__u8 input[HANDSHAKE_MAX_FRAME];
	int ret;

	if (hs->out_len) {
		ret = SSL_write(ssl, hs->out, hs->out_len);
		if (ret > 0)
			hs->out_len = 0;
	} else {
		ret = SSL_read(ssl, input, handshake_wants(hs));
		if (ret > 0)
			handshake_feed(hs, input, ret);
	}
	return ret;
}

enum session_status session_step(struct session *session)
{
	struct handshake *hs = &session->handshake;
	int ret;

	/* The queue is shared, and SSL_get_error() reads it. */
	ERR_clear_error();
	if (!session->tls_done) {
		ret = SSL_do_handshake(session->tls.ssl);
		if (ret <= 0)
			return tls_status(session, ret);
		if (!start_inner(session))
			return fail(session, NPAMP_R_ALPN, "", NO_ALPN);
	}
	while (hs->state != HANDSHAKE_FAILED) {
		if (!hs->out_len && !handshake_wants(hs))
			return hs->state == HANDSHAKE_DONE ? SESSION_DONE : SESSION_PROVED;
		ret = move_octets(hs, session->tls.ssl);
		if (ret <= 0)
			return tls_status(session, ret);
	}
	return fail(session, NPAMP_R_HANDSHAKE, "N-PAMP: ", hs->error);
}
