/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A walk over what a socket offers to its remote peer, which gives the Discovery records
 * that the peer lacks and the ids of those that it has lost.  The first walk gives all that
 * the peer may use, and each later one the difference.  Under the association's lock.
 */
#ifndef _NPAMP_LISTING_H
#define _NPAMP_LISTING_H

#include "npamp_assoc.h"
#include "proto/npamp_disc.h"

/* A page is full from this many octets on, and then fits the least max_frame. */
#define NPAMP_PAGE_FULL		3400
#define NPAMP_PAGE_SIZE		(NPAMP_PAGE_FULL + NPAMP_DISC_MAX_RECORD)

/* The two lists of one frame, while they are collected. */
struct npamp_page {
	struct npamp_page_list {
		u32 len;
		u32 count;
		u8 items[NPAMP_PAGE_SIZE];
	} added, withdrawn;
};

/* One of the socket's agreements as a walk found it, and what the peer has been told of it. */
struct npamp_offered {
	struct npamp_carried carried;
	struct npamp_catalog *catalog;	/* held, or NULL */
	unsigned long *told;		/* a bit for each of the catalog's slots */
	u16 wire_id;			/* 0 if it is not carried for this peer */
	bool protocol_told;
	bool has_usable_target;
};

struct npamp_listing {
	struct npamp_disc_filter filter;
	struct npamp_offered before[NPAMP_MAX_PROTOCOLS];
	struct npamp_offered now[NPAMP_MAX_PROTOCOLS];
	u64 revision;

	/* The walk goes through @before and then through @now. */
	bool adding;
	u8 slot;
	u32 offset;
};

enum npamp_listing_progress {
	NPAMP_LISTING_YIELDS,	/* it has had its turn, and goes on with the same page */
	NPAMP_LISTING_PAGE_FULL,
	NPAMP_LISTING_DONE,
};

u64 npamp_listing_stamp(struct npamp_end *remote);
int npamp_listing_begin(struct npamp_listing *listing, struct npamp_end *remote, u64 revision);
int npamp_listing_fill(struct npamp_listing *listing, struct npamp_end *remote,
		       struct npamp_page *page);
void npamp_listing_release(struct npamp_listing *listing);

#endif /* _NPAMP_LISTING_H */
