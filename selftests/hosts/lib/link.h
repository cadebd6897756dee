/* SPDX-License-Identifier: MIT */
/* An association between an application of the host and a scripted peer. */
#ifndef SELFTESTS_LINK_H
#define SELFTESTS_LINK_H

#include "peer.h"

/* The peer's settings may be filled in before it begins. */
struct link {
	struct peer peer;
	const char *ip;		/* 127.0.0.1 unless set */
	bool host_dials;

	int app;
	int listener;		/* the application's or the peer's */
	struct dialing dialing;
};

/* link_open() is link_begin() for TCP, peer_shake(), and link_finish() for @app. */
bool link_begin(struct link *link);
bool link_finish(struct link *link);
bool link_open(struct link *link);
void link_close(struct link *link);

/* A request and its reply, each way. */
bool link_works(struct link *link);
/* The same on a new association with the good peer. */
bool host_serves(bool host_dials);

/* The next record is @want. */
bool app_gets(int fd, const struct msg *want);
bool app_sends(int fd, const struct msg *msg);
bool app_is_idle(int fd);

/* Opens the exchanges "ours" (cookie 77) and "theirs", both read. */
bool link_open_exchanges(struct link *link);
/* Each gets one outcome, for that reason, and then the association is over. */
bool link_exchanges_end(struct link *link, int reason);

#endif
