/* SPDX-License-Identifier: MIT */
/* The host under test: its npampd, its configuration and its applications. */
#ifndef SELFTESTS_HOST_H
#define SELFTESTS_HOST_H

#include <openssl/types.h>

#include "kernel/lib/daemon.h"
#include "kernel/lib/util.h"

/*
 * Who a scripted peer is.  The list has "good" at 127.0.0.1 and ::1, and
 * "other" at 127.0.0.2.
 */
enum who { GOOD, OTHER, STRANGER };

EVP_PKEY *identity_of(enum who who);
const char *key_of(enum who who);

/* In the caller's network namespace: loopback, that list, and the daemon. */
bool host_create(void);
void host_destroy(void);

/* Sets one sysctl until host_destroy(), and returns its usual value. */
long change_limit(const char *name, long value);
/* For the connections that are made from now on. */
bool small_tcp_buffers(void);

/* Sockets with the options of ANY.  This one listens on a port of its own. */
int app_listen(const char *ip, int *port);
int app_accept(int listener);

/* A blocking connect() in a thread, while the test plays the peer. */
struct dialing {
	struct sleeper sleeper;
	struct sockaddr_npamp to;
	int fd;
};

void app_dial(struct dialing *dialing, const char *ip, int port);
bool app_connected(struct dialing *dialing);
/* The call fails with that errno and reason.  It closes the socket. */
bool app_refused(struct dialing *dialing, int error, int reason);

double seconds_now(void);
/* Whether poll() reports something within that time. */
bool becomes(int fd, short events, int ms);

#endif
