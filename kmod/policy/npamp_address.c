// SPDX-License-Identifier: GPL-2.0 OR MIT

#include "policy/npamp_address.h"
#include "proto/npamp_text.h"

/* Copy an address, with zeros for whatever its type does not use. */
int npamp_address_read(struct sockaddr_npamp *addr, const void *uaddr, int len)
{
	const struct sockaddr_npamp *given = uaddr;
	size_t used;

	if (len < (int)sizeof(*addr))
		return -EINVAL;
	if (given->snp_family != AF_NPAMP)
		return -EAFNOSUPPORT;
	if (given->snp_reserved || (given->snp_scope_id && given->snp_type != NPAMP_ADDR_INET6))
		return -EINVAL;

	if (npamp_address_is_inet(given))
		used = given->snp_type == NPAMP_ADDR_INET ? sizeof(given->snp_inet) :
							    sizeof(given->snp_inet6);
	else if (given->snp_type == NPAMP_ADDR_SERVICE && !given->snp_port &&
		 npamp_text_is_name(given->snp_service, NPAMP_SERVICE_SIZE))
		used = strlen(given->snp_service);
	else
		return -EINVAL;
	*addr = *given;
	memset(addr->snp_service + used, 0, NPAMP_SERVICE_SIZE - used);
	return 0;
}

/* IPv4 is given in its mapped form, so that either spelling compares equal. */
struct in6_addr npamp_address_ip(const struct sockaddr_npamp *addr)
{
	struct in6_addr ip;

	if (addr->snp_type == NPAMP_ADDR_INET)
		ipv6_addr_set_v4mapped(addr->snp_inet, &ip);
	else
		memcpy(&ip, addr->snp_inet6, sizeof(ip));
	return ip;
}

/* In @pattern, a zero IP address or port stands for any. */
bool npamp_address_covers(const struct sockaddr_npamp *pattern, const struct sockaddr_npamp *addr)
{
	struct in6_addr wanted, ip;

	if (!npamp_address_is_inet(pattern))
		return addr->snp_type == NPAMP_ADDR_SERVICE &&
		       !strcmp(pattern->snp_service, addr->snp_service);
	if (!npamp_address_is_inet(addr) ||
	    (pattern->snp_port && pattern->snp_port != addr->snp_port))
		return false;
	wanted = npamp_address_ip(pattern);
	ip = npamp_address_ip(addr);
	return ipv6_addr_any(&wanted) || (ipv6_addr_v4mapped(&wanted) && !wanted.s6_addr32[3]) ||
	       ipv6_addr_equal(&wanted, &ip);
}
