/* SPDX-License-Identifier: MIT */
/*
 * Two connections in one process.  On one host a send has arrived when it
 * returns, so no test waits for anything but a deadline.
 */
#ifndef SELFTESTS_PAIR_H
#define SELFTESTS_PAIR_H

#include <errno.h>
#include <npamp.h>
#include <stdlib.h>

#define MSG(...)	(&(struct npamp_message){ __VA_ARGS__ })
#define HTTP(...)	(&(struct npamp_http){ __VA_ARGS__ })
#define OPTIONS(...)	(&(struct npamp_options){ __VA_ARGS__ })
#define OCTETS(text)	((struct npamp_span){ text, sizeof(text) - 1 })

#define NLIP_ID		0x10
#define LMOS_ID		0x11

extern struct npamp_conn *client, *server;
/* The failure of the latest call, and the latest message. */
extern struct npamp_failure why;
extern const struct npamp_message *got;

/* There are agreements named nlip, lmos, opaque, http and stream. */
void agree(void);
void pair(const char *protocol);
void pair_with(const struct npamp_options *of_client, const struct npamp_options *of_server);

/* A rule for everyone.  With no @ceiling it denies, and with no @target it matches any. */
void add_rule(const char *target, enum npamp_effect ceiling, unsigned int per_hour);
void delete_rules(void);

__s64 put(struct npamp_conn *conn, const struct npamp_message *msg);
/* Lets the other end flush, and returns the kind that @conn gets; 0 for none. */
int take(struct npamp_conn *conn);
/* A request from the client.  Its message is in got; returns the server's name. */
__s64 deliver(const struct npamp_message *request, __s64 *at_client);
/* Sends events of @size until the connection is congested, and counts them. */
int congest(struct npamp_conn *conn, __s64 exchange, size_t size, bool resumable);

/* Behind the library's back, as another implementation would.  0 or an errno. */
int raw_send(struct npamp_conn *conn, struct npamp_record rec, const char *method,
	     struct npamp_span payload);
const struct npamp_record *raw_take(struct npamp_conn *conn, struct npamp_span *payload);

/* These two say what differs in a TAP comment. */
bool same(struct npamp_span expected, struct npamp_span actual);
bool says(const struct npamp_failure *failure, const char *words);
bool is(const char *expected, struct npamp_span actual);

/* Every octet value, in a pattern that depends on the offset. */
struct npamp_span pattern(size_t len);
struct npamp_span format(const char *text, ...) __attribute((format(printf, 1, 2)));
char *repeat(char c, size_t count);
unsigned int seed_random(void);

#endif
