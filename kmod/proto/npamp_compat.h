/* SPDX-License-Identifier: GPL-2.0 */
/* Every difference between the supported kernels.  features.sh finds them. */
#ifndef _NPAMP_COMPAT_H
#define _NPAMP_COMPAT_H

#include <linux/crc32.h>
#include <linux/kasan.h>
#include <linux/socket.h>

#include "npamp_features.h"

#ifdef NPAMP_HAVE_UNALIGNED_H
#include <linux/unaligned.h>
#else
#include <asm/unaligned.h>
#endif

/* Before this header, <net/sock.h> had its contents. */
#ifdef NPAMP_HAVE_RPS_H
#include <net/rps.h>
#endif

/* The older crc32c() is in a module of its own, which insmod would not load. */
#ifndef NPAMP_HAVE_CRC32C
#define crc32c __crc32c_le
#endif

#ifndef NPAMP_HAVE_SOCKADDR_UNSIZED
#define sockaddr_unsized sockaddr
#endif

#ifndef NPAMP_HAVE_TIMER_DELETE
#define timer_delete_sync del_timer_sync
#endif

#ifdef NPAMP_HAVE_ACCEPT_ARG
#define NPAMP_ACCEPT_PARAMS(arg)	struct proto_accept_arg *(arg)
#define NPAMP_ACCEPT_FLAGS(arg)		((arg)->flags)
#else
#define NPAMP_ACCEPT_PARAMS(arg)	int arg, bool kern
#define NPAMP_ACCEPT_FLAGS(arg)		(arg)
#endif

#ifdef NPAMP_HAVE_SYSCTL_SIZE
#define NPAMP_SYSCTL_END
#else
#define NPAMP_SYSCTL_END	{}
#endif

/* Before these names, that was the default. */
#ifndef NPAMP_HAVE_WQ_PERCPU
#define WQ_PERCPU		0
#endif
#ifndef NPAMP_HAVE_PERCPU_WQ
#define system_percpu_wq	system_wq
#endif

/*
 * Have KASAN report any use of an object that is kept for later, or stop that.  A module has
 * no other way than the compiler's interface.  @len is a multiple of 8, as @object is.
 */
#ifdef CONFIG_KASAN_GENERIC
void __asan_set_shadow_00(const void *shadow, ssize_t size);
void __asan_set_shadow_f8(const void *shadow, ssize_t size);
#define npamp_poison(object, len)	__asan_set_shadow_f8(kasan_mem_to_shadow(object), (len) / 8)
#define npamp_unpoison(object, len)	__asan_set_shadow_00(kasan_mem_to_shadow(object), (len) / 8)
#else
static inline void npamp_poison(const void *object, size_t len) { }
static inline void npamp_unpoison(const void *object, size_t len) { }
#endif

#ifndef __flatten
#define __flatten	__attribute((flatten))
#endif

#ifndef __uninitialized
#define __uninitialized
#endif

/* Before this flag, splice and sendfile came through ->sendpage(). */
#ifndef MSG_SPLICE_PAGES
#define MSG_SPLICE_PAGES	0
#endif

#endif /* _NPAMP_COMPAT_H */
