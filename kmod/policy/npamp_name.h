/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Hashing and comparing the names of methods and targets.  Each message pays for this, and
 * most names are short, so it goes by words, of which the last may overlap another.
 */
#ifndef _NPAMP_NAME_H
#define _NPAMP_NAME_H

#include "policy/npamp_table.h"
#include "proto/npamp_msg.h"

#define NPAMP_ANY_CASE	0x2020202020202020ULL

/* All of a name that is shorter than a word, and not empty. */
static __always_inline u64 npamp_name_short(struct npamp_span name)
{
	if (name.len < sizeof(u32))
		return name.data[0] | name.data[name.len / 2] << 8 | name.data[name.len - 1] << 16;
	return (u64)get_unaligned_le32(name.data + name.len - sizeof(u32)) << 32 |
	       get_unaligned_le32(name.data);
}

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
		last = name.len ? npamp_name_short(name) : 0;
	return npamp_table_scramble(hash ^ (last | fold)) >> 32;
}

static __always_inline bool npamp_name_equal(struct npamp_span a, struct npamp_span b)
{
	size_t last = a.len - sizeof(u64);

	if (a.len != b.len)
		return false;
	if (a.len < sizeof(u64))
		return !a.len || npamp_name_short(a) == npamp_name_short(b);
	for (size_t at = 0; at < last; at += sizeof(u64))
		if (get_unaligned_le64(a.data + at) != get_unaligned_le64(b.data + at))
			return false;
	return get_unaligned_le64(a.data + last) == get_unaligned_le64(b.data + last);
}

#endif /* _NPAMP_NAME_H */
