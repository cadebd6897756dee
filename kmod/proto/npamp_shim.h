/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The few kernel facilities that the parsers use, for a userspace build. */
#ifndef _NPAMP_SHIM_H
#define _NPAMP_SHIM_H

#include <assert.h>
#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>
#include <linux/stddef.h>
#include <linux/types.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;

#define U8_MAX		UINT8_MAX
#define U64_MAX		UINT64_MAX
#define BIT(n)		(1UL << (n))
#define READ_ONCE(x)	(x)
#define __aligned(n)	__attribute((aligned(n)))
#define likely(x)	__builtin_expect(!!(x), 1)
#define noinline
#define noinline_for_stack
#ifndef ARRAY_SIZE
#define ARRAY_SIZE(a)	(sizeof(a) / sizeof(*(a)))
#endif

static inline u32 get_unaligned_le32(const u8 *p)
{
	return p[0] | p[1] << 8 | p[2] << 16 | (u32)p[3] << 24;
}

static inline u64 get_unaligned_le64(const u8 *p)
{
	u64 value;

	memcpy(&value, p, sizeof(value));
	return le64toh(value);
}

static inline u16 get_unaligned_be16(const u8 *p)
{
	return p[0] << 8 | p[1];
}

static inline u32 get_unaligned_be32(const u8 *p)
{
	return (u32)get_unaligned_be16(p) << 16 | get_unaligned_be16(p + 2);
}

static inline u64 get_unaligned_be64(const u8 *p)
{
	return (u64)get_unaligned_be32(p) << 32 | get_unaligned_be32(p + 4);
}

static inline void put_unaligned_be16(u16 value, u8 *p)
{
	p[0] = value >> 8;
	p[1] = value;
}

static inline void put_unaligned_be32(u32 value, u8 *p)
{
	put_unaligned_be16(value >> 16, p);
	put_unaligned_be16(value, p + 2);
}

static inline void put_unaligned_be64(u64 value, u8 *p)
{
	put_unaligned_be32(value >> 32, p);
	put_unaligned_be32(value, p + 4);
}

/* Only ever run over 21 octets, so a table would not pay. */
static inline u32 crc32c(u32 crc, const u8 *data, size_t len)
{
	while (len--) {
		crc ^= *data++;
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78 : 0);
	}
	return crc;
}

/* libc decodes by the process's locale, which a parser cannot depend on. */
static inline int utf8_to_utf32(const u8 *s, int len, u32 *c)
{
	static const u32 least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	int size = __builtin_clz(~((u32)*s << 24));

	*c = *s & 0x7f >> size;
	if (!size)
		return 1;
	if (size == 1 || size > 4 || size > len)
		return -1;
	for (int i = 1; i < size; i++) {
		if (s[i] >> 6 != 2)
			return -1;
		*c = *c << 6 | (s[i] & 0x3f);
	}
	return *c < least[size] || *c > 0x10ffff || *c >> 11 == 0x1b ? -1 : size;
}

#endif /* _NPAMP_SHIM_H */
