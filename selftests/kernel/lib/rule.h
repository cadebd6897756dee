/* SPDX-License-Identifier: MIT */
/* The operator's rules and reserved names, and an agent for them to confine. */
#ifndef SELFTESTS_RULE_H
#define SELFTESTS_RULE_H

#include "control.h"
#include "pair.h"

#define AGENT	65534

/* A zero or NULL matches anything, and a rule with no @ceiling and no @rate denies. */
struct rule {
	uid_t uid;
	const char *cgroup, *peer, *service, *protocol, *method;
	int ceiling;
	bool trust;
	int position;
	const char *target;
	unsigned int rate, seconds;	/* a day, unless @seconds is set */
	bool listen;
};

#define RULE(...)	(&(struct rule){ __VA_ARGS__ })
/* The fields that match the client, in the kernel that holds the server. */
#define SENDER		.cgroup = pair_transport->remote ? NULL : "/", \
			.peer = pair_transport->remote ? "self" : NULL

/* These return 0 or an errno. */
int rule_add(const struct rule *rule);
int rule_del(int position);
int reserve(const char *name, uid_t uid);
/* Replaces the configuration with these rules and the present agreements. */
int rules_replace(const struct rule *rules, int count);

/* The position of the rule that would decide such a message, 0 for none, or -1. */
int rule_check(const struct rule *message);

/* connect() and bind() with that effective uid.  They return a result(). */
int connect_as(uid_t uid, int fd, const char *name);
int bind_as(uid_t uid, int fd, const char *name);
/* Returns a listener that belongs to @uid, or a result(). */
int listen_as(uid_t uid, const char *name, struct end end);
/* Makes the pair anew: @fd connects as @uid, and @listener accepts. */
bool pair_join(int fd, uid_t uid, int listener, const char *name);
/* Makes the pair anew: a client of @uid, and a server of root's at @name. */
bool pair_connect_as(uid_t uid, const char *name, struct end client_end);

#endif
