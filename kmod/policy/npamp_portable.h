/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * npampctl checks a configuration file with the module's own code, so that the two cannot
 * disagree.  A file that takes its kernel facilities from this header alone builds in both.
 */
#ifndef _NPAMP_PORTABLE_H
#define _NPAMP_PORTABLE_H

#ifdef __KERNEL__
#include <linux/gfp.h>
#include <linux/hash.h>
#include <linux/uidgid.h>
#include <net/genetlink.h>
#include <net/ipv6.h>
#else
#include "policy/npamp_userspace.h"
#endif

#include <linux/npamp.h>
#include <linux/npamp_netlink.h>

#endif /* _NPAMP_PORTABLE_H */
