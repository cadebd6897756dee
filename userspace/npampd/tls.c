// SPDX-License-Identifier: MIT
#include <string.h>
#include <openssl/x509.h>

#include "tls.h"

/*
 * Every TLS 1.3 peer has this suite (RFC 8446, 9.1), and the module has no other.
 * The inner handshake is the post-quantum one, so the cheapest groups come first.
 */
#define SUITE	"TLS_AES_128_GCM_SHA256"
#define GROUPS	"*P-256:X25519:X25519MLKEM768:P-384"

/* Enough for any chain, and a bound on what a stranger makes us hold. */
#define MAX_CERTIFICATES	(32 << 10)

static bool add_certificate(SSL_CTX *context)
{
	EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
	X509 *cert = X509_new();
	bool ok;

	/* RFC 5280, 4.1.2.5, gives this date to what does not expire. */
	ok = key && cert && X509_set_version(cert, X509_VERSION_3) &&
	     ASN1_INTEGER_set(X509_get_serialNumber(cert), 1) &&
	     ASN1_TIME_set(X509_getm_notBefore(cert), 0) &&
	     ASN1_TIME_set_string(X509_getm_notAfter(cert), "99991231235959Z") &&
	     X509_NAME_add_entry_by_NID(X509_get_subject_name(cert), NID_commonName,
					MBSTRING_ASC, (const __u8 *)"npampd",
					-1, -1, 0) &&
	     X509_set_issuer_name(cert, X509_get_subject_name(cert)) &&
	     X509_set_pubkey(cert, key) && X509_sign(cert, key, EVP_sha256()) &&
	     SSL_CTX_use_cert_and_key(context, cert, key, NULL, 1);
	X509_free(cert);
	EVP_PKEY_free(key);
	return ok;
}

struct alpn_list {
	__u8 data[64];
	unsigned int len;
};

/* Every generation, or @only that one. */
static struct alpn_list list_protocols(const struct npamp_generation *only)
{
	const struct npamp_generation *generation;
	struct alpn_list list;
	__u8 *at = list.data;

	for (generation = npamp_generations; generation->alpn; generation++) {
		if (only && generation != only)
			continue;
		*at++ = strlen(generation->alpn);
		at = mempcpy(at, generation->alpn, strlen(generation->alpn));
	}
	list.len = at - list.data;
	return list;
}

static const struct npamp_generation *generation_named(const __u8 *alpn, size_t len)
{
	const struct npamp_generation *generation;

	for (generation = npamp_generations; generation->alpn; generation++)
		if (strlen(generation->alpn) == len && !memcmp(generation->alpn, alpn, len))
			return generation;
	return NULL;
}

static const struct npamp_generation *first_offered(struct alpn_list ours, const __u8 *offer,
						    unsigned int offer_len)
{
	__u8 *name, len;

	if (SSL_select_next_proto(&name, &len, ours.data, ours.len, offer, offer_len) !=
	    OPENSSL_NPN_NEGOTIATED)
		return NULL;
	return generation_named(name, len);
}

static int select_protocol(SSL *ssl, const __u8 **out, __u8 *out_len,
			   const __u8 *offer, unsigned int offer_len, void *arg)
{
	const struct tls *tls = SSL_get_app_data(ssl);
	const struct npamp_generation *chosen;

	chosen = first_offered(list_protocols(tls->pinned), offer, offer_len) ?:
		 first_offered(list_protocols(NULL), offer, offer_len);
	if (!chosen)
		return SSL_TLSEXT_ERR_ALERT_FATAL;
	*out = (const __u8 *)chosen->alpn;
	*out_len = strlen(chosen->alpn);
	return SSL_TLSEXT_ERR_OK;
}

const struct npamp_generation *tls_generation(const struct tls *tls)
{
	const __u8 *alpn;
	unsigned int len;

	SSL_get0_alpn_selected(tls->ssl, &alpn, &len);
	return generation_named(alpn, len);
}

static int accept_any_certificate(X509_STORE_CTX *store, void *arg)
{
	return 1;
}

/*
 * The key log is OpenSSL's one way to the secrets: "LABEL RANDOM SECRET".  The
 * label ends in 0 for a direction's first secret, and in N after a KeyUpdate.
 */
static void note_secret(const SSL *ssl, const char *line)
{
	static const char client[] = "CLIENT_TRAFFIC_SECRET_";
	static const char server[] = "SERVER_TRAFFIC_SECRET_";
	bool of_server = !strncmp(line, server, strlen(server));
	struct tls *tls = SSL_get_app_data(ssl);
	struct tls_direction *direction;
	size_t len;

	if (!of_server && strncmp(line, client, strlen(client)))
		return;
	direction = of_server == SSL_is_server(ssl) ? &tls->tx : &tls->rx;
	direction->known = OPENSSL_hexstr2buf_ex(direction->secret, HASH_SIZE, &len,
						 strrchr(line, ' ') + 1, '\0') &&
			   len == HASH_SIZE;
}

/* Each direction's numbering starts again after its Finished and after a KeyUpdate. */
static void count_records(int sent, int version, int type, const void *message,
			  size_t len, SSL *ssl, void *arg)
{
	struct tls *tls = SSL_get_app_data(ssl);
	struct tls_direction *direction = sent ? &tls->tx : &tls->rx;
	const __u8 *message_type = message;

	if (type == SSL3_RT_HEADER)
		direction->records++;
	else if (type == SSL3_RT_HANDSHAKE &&
		 (*message_type == SSL3_MT_FINISHED || *message_type == SSL3_MT_KEY_UPDATE))
		direction->records = 0;
}

SSL_CTX *tls_context_new(void)
{
	SSL_CTX *context = SSL_CTX_new(TLS_method());
	struct alpn_list protocols = list_protocols(NULL);

	if (!context)
		return NULL;
	SSL_CTX_set_alpn_select_cb(context, select_protocol, NULL);
	SSL_CTX_set_cert_verify_callback(context, accept_any_certificate, NULL);
	SSL_CTX_set_max_cert_list(context, MAX_CERTIFICATES);
	SSL_CTX_set_keylog_callback(context, note_secret);
	SSL_CTX_set_msg_callback(context, count_records);
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN);
	/* Or endless tickets would keep one SSL_read() from returning. */
	SSL_CTX_clear_mode(context, SSL_MODE_AUTO_RETRY);
	SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_CIPHER_SERVER_PREFERENCE |
				     SSL_OP_NO_RX_CERTIFICATE_COMPRESSION |
				     SSL_OP_NO_TX_CERTIFICATE_COMPRESSION);
	SSL_CTX_clear_options(context, SSL_OP_ENABLE_KTLS);
	/* OpenSSL then never takes an octet of the next record from TCP. */
	SSL_CTX_set_read_ahead(context, 0);

	if (SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) &&
	    SSL_CTX_set_ciphersuites(context, SUITE) &&
	    SSL_CTX_set1_groups_list(context, GROUPS) &&
	    SSL_CTX_set_num_tickets(context, 0) &&
	    !SSL_CTX_set_alpn_protos(context, protocols.data, protocols.len) &&
	    add_certificate(context))
		return context;
	SSL_CTX_free(context);
	return NULL;
}

bool tls_start(struct tls *tls, SSL_CTX *context, int fd, bool server,
	       const struct npamp_generation *pinned)
{
	struct alpn_list protocols = list_protocols(pinned);

	*tls = (struct tls){ .ssl = SSL_new(context), .pinned = pinned };
	if (!tls->ssl || !SSL_set_app_data(tls->ssl, tls) || !SSL_set_fd(tls->ssl, fd))
		return false;
	if (server)
		SSL_set_accept_state(tls->ssl);
	else
		SSL_set_connect_state(tls->ssl);
	return !pinned || !SSL_set_alpn_protos(tls->ssl, protocols.data, protocols.len);
}

void tls_end(struct tls *tls)
{
	SSL_free(tls->ssl);
	explicit_bzero(tls, sizeof(*tls));
}
