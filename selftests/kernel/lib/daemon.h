/* SPDX-License-Identifier: MIT */
/* An npampd in the caller's network namespace, for the folder $NPAMP_CONFIG. */
#ifndef SELFTESTS_DAEMON_H
#define SELFTESTS_DAEMON_H

#include "pair.h"

extern pid_t daemon_pid;

/* It brings loopback up too. */
bool daemon_start(void);
/* Returns its wait status. */
int daemon_stop(int signal);

/* How many lines of the daemon's log hold @words; and waiting for one. */
int log_count(const char *words);
bool logged(const char *words);

/* A shell command that must succeed. */
[[gnu::format(printf, 1, 2)]] bool shell(const char *format, ...);

struct sockaddr_npamp inet_address(const char *ip, int port);

/* Starts one whose only peer, "self" at 127.0.0.1, is this host in that generation. */
bool daemon_start_own_peer(int generation);

/* Over loopback, in n-pamp/2 and n-pamp/3. */
extern const struct transport tcp2_transport, tcp3_transport;

#endif
