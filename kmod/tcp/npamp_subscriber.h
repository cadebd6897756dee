/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The asking side of Discovery: one subscription to all that the peer offers, and the
 * records that it has brought.  They are the peer's claims, and no rule relies on them.
 */
#ifndef _NPAMP_SUBSCRIBER_H
#define _NPAMP_SUBSCRIBER_H

#include "proto/npamp_disc.h"
#include "tcp/npamp_tcp.h"

/* No lock may be held. */
int npamp_subscriber_ask(struct npamp_tcp *tcp, bool may_wait);
void npamp_subscriber_free(struct npamp_subscriber *subscriber);

/* These need the association's lock. */
int npamp_subscriber_input(struct npamp_tcp *tcp, const struct npamp_disc *disc, int code);
void npamp_subscriber_stop(struct npamp_tcp *tcp);
u64 npamp_subscriber_serial(struct npamp_tcp *tcp, u16 wire_id);
struct npamp_catalog *npamp_subscriber_catalog(struct npamp_tcp *tcp, u16 wire_id);

#endif /* _NPAMP_SUBSCRIBER_H */
