/* SPDX-License-Identifier: MIT */
/* The daemon's state.  It has one thread, and nothing in it waits for a peer. */
#ifndef NPAMPD_DAEMON_H
#define NPAMPD_DAEMON_H

#include <sys/queue.h>
#include <openssl/ssl.h>

#include "common/service.h"
#include "common/text.h"
#include "kernel.h"

struct connection;

struct daemon {
	const char *folder;
	struct kernel kernel;
	int epoll, inotify;
	SSL_CTX *tls;
	EVP_PKEY *identity;
	bool peers_stale;	/* the file has changed, but is locked */
	LIST_HEAD(, connection) connections;
};

/* connection.c: a connection ends by itself, and is then freed */
void connection_start(struct daemon *daemon, const struct offer *offer);
void connection_step(struct daemon *daemon, struct connection *connection);
void connections_drop(struct daemon *daemon);

/* rekem.c: does one job; returns 0, -EAGAIN if there is none, or an errno */
int rekem_serve(struct daemon *daemon);

/* settings.c: the first dies on failure; the others keep what is in force */
void settings_load(struct daemon *daemon);
void settings_reload(struct daemon *daemon);
void settings_poll(struct daemon *daemon);

/* service.c */
void service_confine(const char *folder);

#endif
