/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The answering side of Discovery: the peer's queries and subscriptions.  A frame is made
 * only when the one before it has been staged, so a peer that reads nothing costs one frame.
 */
#ifndef _NPAMP_ADVERTISER_H
#define _NPAMP_ADVERTISER_H

#include "proto/npamp_disc.h"
#include "tcp/npamp_tcp.h"

/* These need the association's lock. */
int npamp_advertiser_input(struct npamp_tcp *tcp, const struct npamp_disc *disc,
			   const struct npamp_disc_filter *filter);
int npamp_advertiser_peek(struct npamp_tcp *tcp, u16 *type, struct npamp_span *text);
void npamp_advertiser_pop(struct npamp_tcp *tcp);
bool npamp_advertiser_is_updating(struct npamp_tcp *tcp);
void npamp_advertiser_options_changed(struct npamp_tcp *tcp);

void npamp_advertiser_review_all(struct npamp_net *nn);
void npamp_advertiser_free(struct npamp_advertiser *advertiser);

#endif /* _NPAMP_ADVERTISER_H */
