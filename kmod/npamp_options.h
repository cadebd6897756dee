/* SPDX-License-Identifier: GPL-2.0 */
/* The options of a socket. */
#ifndef _NPAMP_OPTIONS_H
#define _NPAMP_OPTIONS_H

#include <linux/npamp.h>

/* An agreement that a socket carries, copied so that messages need no other lock. */
struct npamp_carried {
	char name[NPAMP_NAME_SIZE];
	u16 id;		/* 0 while the agreement is deleted */
	u8 class;
	bool excluded;	/* it is not for the remote peer */
	u32 flags;	/* the application's promises */
};

/*
 * Written under the socket's lock and, once the socket is connected, under
 * the association's too.  Either is enough to read them.
 */
struct npamp_options {
	struct npamp_carried carried[NPAMP_MAX_PROTOCOLS];
	struct npamp_offer *offer;	/* NULL until it has a catalog or is bound */
	u8 carried_count;
	u8 inherited;		/* how many of them are in the same slots as its listener's */
	u8 record_mode;		/* also read unlocked */
	u8 max_effect;
	u8 plain_label;
	u8 plain_content;
	u8 draining;
};

#define NPAMP_DEFAULT_OPTIONS ((struct npamp_options){			\
	.max_effect = NPAMP_EFFECT_NON_IDEMPOTENT_WRITE,		\
	.plain_label = NPAMP_EFFECT_NON_IDEMPOTENT_WRITE,		\
	.plain_content = NPAMP_CONTENT_JSON,				\
})

/* The agreement with @id, where 0 means the first, if the socket carries it now. */
static inline const struct npamp_carried *npamp_options_find(const struct npamp_options *opt,
							     u16 id)
{
	for (unsigned int i = 0; i < opt->carried_count; i++)
		if (!id || opt->carried[i].id == id)
			return opt->carried[i].id ? &opt->carried[i] : NULL;
	return NULL;
}

#endif /* _NPAMP_OPTIONS_H */
