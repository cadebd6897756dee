/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Hashing the names of methods and targets.  Each message pays for this, and
 * most names are short, so it goes by words, of which the last may overlap another.
 */
#ifndef _NPAMP_NAME_H
#define _NPAMP_NAME_H

#include "policy/npamp_table.h"
#include "proto/npamp_msg.h"

#define NPAMP_ANY_CASE	0x2020202020202020ULL

/* The hash is keyed, since any user can publish a catalog.  @fold is 0 or NPAMP_ANY_CASE. */
static __always_inline u32 npamp_name_hash(struct npamp_span name, u64 fold)
{
	u64 hash = name.len, last;

	for (u32 at = 0; at + sizeof(u64) < name.len; at += sizeof(u64))
		hash = ror64((hash ^ (get_unaligned_le64(name.data + at) | fold)) *
			     npamp_table_secret[1], 32);
	if (name.len >= sizeof(u64))
		last = get_unaligned_le64(name.data + name.len - sizeof(u64));
	else
		last = name.len ? npamp_span_short(name) : 0;
	return npamp_table_scramble(hash ^ (last | fold)) >> 32;
}

#endif /* _NPAMP_NAME_H */
