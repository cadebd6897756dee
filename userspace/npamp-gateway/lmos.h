/* SPDX-License-Identifier: MIT */
/* What the files of the LMOS mapping share. */
#ifndef GATEWAY_LMOS_H
#define GATEWAY_LMOS_H

#include "egress.h"
#include "ingress.h"

/* The messageTypes that only gateways send. */
#define GATEWAY_REQUEST		"gatewayRequest"
#define GATEWAY_RESPONSE	"gatewayResponse"

/* lmos.c: a gateway's message of @type, with one more member.  For free(). */
struct npamp_span lmos_compose_own(const char *type, const char *key, struct npamp_span value);
/* Adds to @to the text of that member of the message @json, if it has one. */
void lmos_read_member(struct buffer *to, struct npamp_span json, const char *key);

/* lmos_relay.c */
struct relay *lmos_relay(struct link *link, struct watch *assoc, bool ingress);

/* lmos_late.c: requests that have had their outcome, and whose answers may yet come */
struct late_set {
	TAILQ_HEAD(, late) by_age;
	void *by_id, *by_name;	/* for tsearch() */
	size_t count;
};

void late_init(struct late_set *set);
void late_release(struct late_set *set);
void late_add(struct late_set *set, const struct npamp_lmos *request);
/* Ids get reused, and then the answers are those of the new @request. */
void late_forget(struct late_set *set, const struct npamp_lmos *request);
/* The request that @answer may be for, or NULL. */
struct late *late_find(struct late_set *set, const struct npamp_lmos *answer);
/* Forgets that request if @answer is its last. */
void late_answered(struct late_set *set, struct late *late, const struct npamp_lmos *answer);

/* lmos_things.c: Thing Descriptions */
/* Loads each --td from its file or from the server, or dies. */
void things_load(void);
/* A client of ingress has sent a request that is no WebSocket's handshake. */
void things_request(struct client *client, struct npamp_http *http, struct npamp_span body);
/* Ingress has passed that request to egress. */
void things_fetch(struct caller *caller, const struct npamp_message *request);

#endif
