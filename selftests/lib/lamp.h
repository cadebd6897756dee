/* SPDX-License-Identifier: MIT */
/* LMOS messages about a lamp, between the two connections of pair.h. */
#ifndef SELFTESTS_LAMP_H
#define SELFTESTS_LAMP_H

#include "pair.h"

/* JSON is written here with single quotes, to spare the backslashes. */
struct npamp_span quoted(const char *text);
struct npamp_span lmos(const char *type, const char *id, const char *more);
bool holds(struct npamp_span message, const char *members);

/* The actions peek (safe), reset (idempotent) and toggle, the property on, the event hot */
struct npamp_things *things(void);
/* The server accepts every effect. */
void pair_lmos(const struct npamp_things *at_client, const struct npamp_things *at_server);

/* Delivers a request, and returns the client's name for it. */
__s64 ask(const char *type, const char *id, const char *more);
/* The server sends a message with no exchange.  Where and as what does it arrive? */
bool arrives(int kind, __s64 exchange, const char *type, const char *more);

#endif
