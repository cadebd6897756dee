/* SPDX-License-Identifier: MIT */
/* The daemon's state.  It has one thread, and nothing in it waits for a peer. */
#ifndef NPAMPD_DAEMON_H
#define NPAMPD_DAEMON_H

#include <openssl/ssl.h>

#include "common/service.h"
#include "common/text.h"
#include "kernel.h"

/* How long the daemon waits before it tries something again. */
#define RETRY_DELAY	(&(struct timeval){ .tv_usec = 50000 })

struct daemon {
	const char *folder;
	struct kernel kernel;
	struct event_base *base;
	int inotify;
	SSL_CTX *tls;
	EVP_PKEY *identity;
	struct event *peers_retry;	/* pending while the changed peer list is locked */
};

/* connection.c: a connection ends by itself, and is then freed */
void connection_start(struct daemon *daemon, const struct offer *offer);

/* rekem.c: does one job; returns 0, -EAGAIN if there is none, or an errno */
int rekem_serve(struct daemon *daemon);

/* settings.c: the first dies on failure; the two event callbacks keep what is in force */
void settings_load(struct daemon *daemon);
void settings_reload(int signal, short what, void *daemon);
void settings_poll(int inotify, short what, void *daemon);

/* service.c */
void service_confine(const char *folder);

#endif
