// SPDX-License-Identifier: MIT
#include <netdb.h>
#include <openssl/ssl.h>
#include <unistd.h>

#include "upstream.h"
#include "url.h"

#define CONNECT_MS	10000
#define LOOKUP_AGE_MS	10000

static const struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };

static SSL_CTX *tls_context;
static struct addrinfo *addresses;
static bool host_is_name;

/*
 * A name is looked up again beside the loop, on a thread of the C library.  Its
 * old addresses serve until there are new ones.
 */
static void refresh_addresses(void)
{
	static struct gaicb lookup;
	static __u64 began;
	struct gaicb *list = &lookup;

	if (lookup.ar_name && gai_error(&lookup) == EAI_INPROGRESS)
		return;
	if (lookup.ar_name && !gai_error(&lookup)) {
		freeaddrinfo(addresses);
		addresses = lookup.ar_result;
	}
	lookup = (struct gaicb){ .ar_service = server_url.port, .ar_request = &hints };
	if (began && loop_now < began + LOOKUP_AGE_MS)
		return;
	began = loop_now;
	lookup.ar_name = server_url.host;
	if (getaddrinfo_a(GAI_NOWAIT, &list, 1, NULL))
		lookup.ar_name = NULL;
}

static void setup_tls(void)
{
	tls_context = must(SSL_CTX_new(TLS_client_method()));
	SSL_CTX_set_min_proto_version(tls_context, TLS1_2_VERSION);
	SSL_CTX_set_options(tls_context, SSL_OP_NO_RENEGOTIATION);
	SSL_CTX_set_mode(tls_context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS |
			 SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
	SSL_CTX_set_verify(tls_context, SSL_VERIFY_PEER, NULL);
	if (!settings.ca_file) {
		SSL_CTX_set_default_verify_paths(tls_context);
		return;
	}
	close(open_input(settings.ca_file));
	if (!SSL_CTX_load_verify_file(tls_context, settings.ca_file))
		die("%s holds no certificate in PEM form, as ASCII text", settings.ca_file);
}

void upstream_setup(void)
{
	int err = getaddrinfo(server_url.host, server_url.port, &hints, &addresses);

	if (err)
		die("cannot look up %s: %s", server_url.host, gai_strerror(err));
	host_is_name = !parse_ip(npamp_str(server_url.host), &(struct in6_addr){});
	if (server_url.tls)
		setup_tls();
	else if (settings.ca_file)
		usage_error("--ca-file is for an https or wss URL");
}

bool upstream_has_address(const struct in6_addr *ip)
{
	for (const struct addrinfo *entry = addresses; entry; entry = entry->ai_next) {
		struct in6_addr known = ip_of(entry->ai_addr);

		if (IN6_ARE_ADDR_EQUAL(&known, ip))
			return true;
	}
	return false;
}

void upstream_init(struct upstream *upstream, struct task *task)
{
	*upstream = (struct upstream){};
	link_init(&upstream->link, task);
}

void upstream_reset(struct upstream *upstream)
{
	link_close(&upstream->link);
	upstream->tried = 0;
	upstream->ready = false;
}

static const struct addrinfo *next_address(const struct upstream *upstream)
{
	const struct addrinfo *entry = addresses;

	for (unsigned int i = 0; entry && i < upstream->tried; i++)
		entry = entry->ai_next;
	return entry;
}

/* These three return 0, -EAGAIN or another error. */
static int begin_tcp(struct upstream *upstream, const struct addrinfo *to)
{
	int fd = socket(to->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	upstream->tried++;
	upstream->deadline = loop_now + CONNECT_MS;
	upstream->link.fd = fd;
	if (fd < 0 || (connect(fd, to->ai_addr, to->ai_addrlen) && errno != EINPROGRESS))
		return errno == EAGAIN ? -ENOBUFS : -errno;
	link_open(&upstream->link, fd, true);
	return -EAGAIN;
}

static int finish_tcp(struct link *link)
{
	int err = 0;

	if (link->ready & POLLIN && !link->tls)
		getsockopt(link->fd, SOL_SOCKET, SO_ERROR, &err, &(socklen_t){ sizeof(err) });
	return -err ?: link->ready || link->tls ? 0 : -EAGAIN;
}

static int continue_tls(struct link *link)
{
	if (!link->tls) {
		link->tls = must(SSL_new(tls_context));
		if (!SSL_set_fd(link->tls, link->fd) ||
		    !SSL_set1_host(link->tls, server_url.host) ||
		    (host_is_name && !SSL_set_tlsext_host_name(link->tls, server_url.host)))
			return -EINVAL;
	}
	return link_handshake(link);
}

static void note_failure(struct upstream *upstream, int err)
{
	SSL *tls = upstream->link.tls;
	long verdict = tls ? SSL_get_verify_result(tls) : X509_V_OK;

	if (verdict != X509_V_OK) {
		upstream->failure = X509_verify_cert_error_string(verdict);
		upstream->cause = CAUSE_CERTIFICATE;
	} else if (tls && err != -ETIMEDOUT) {
		upstream->failure = "the TLS handshake failed";
		upstream->cause = CAUSE_TLS;
	} else {
		upstream->failure = strerror(-err);
		upstream->cause = err == -ECONNREFUSED ? CAUSE_REFUSED :
				  err == -ETIMEDOUT ? CAUSE_TIMEOUT : CAUSE_UNREACHABLE;
	}
}

static int advance(struct upstream *upstream)
{
	struct link *link = &upstream->link;
	int err;

	if (link->fd < 0)
		err = begin_tcp(upstream, next_address(upstream) ?: addresses);
	else
		err = finish_tcp(link) ?: server_url.tls ? continue_tls(link) : 0;
	return err == -EAGAIN && task_due(link->task, upstream->deadline) ? -ETIMEDOUT : err;
}

bool upstream_connect(struct upstream *upstream)
{
	if (!upstream->tried && host_is_name)
		refresh_addresses();
	while (!upstream->ready && !upstream->failure) {
		int err = advance(upstream);

		if (err == -EAGAIN)
			break;
		upstream->ready = !err;
		if (err && !next_address(upstream))
			note_failure(upstream, err);
		if (err)
			link_close(&upstream->link);
	}
	return upstream->ready;
}
