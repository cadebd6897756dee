/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* struct sockaddr_npamp */
#ifndef _NPAMP_ADDRESS_H
#define _NPAMP_ADDRESS_H

#include "policy/npamp_portable.h"

static inline bool npamp_address_is_inet(const struct sockaddr_npamp *addr)
{
	return addr->snp_type == NPAMP_ADDR_INET || addr->snp_type == NPAMP_ADDR_INET6;
}

int npamp_address_read(struct sockaddr_npamp *addr, const void *given, int len);
struct in6_addr npamp_address_ip(const struct sockaddr_npamp *addr);
bool npamp_address_covers(const struct sockaddr_npamp *pattern, const struct sockaddr_npamp *addr);

#endif /* _NPAMP_ADDRESS_H */
