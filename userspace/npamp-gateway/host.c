// SPDX-License-Identifier: MIT
#include <arpa/inet.h>
#include <ctype.h>

#include "fields.h"
#include "host.h"

static bool consists_of(struct npamp_span text, bool letters, const char *others)
{
	for (size_t i = 0; i < text.len; i++) {
		unsigned char c = text.ptr[i];

		if (!isdigit(c) && !(letters && isalpha(c)) && !(c && strchr(others, c)))
			return false;
	}
	return true;
}

static bool is_port(struct npamp_span text)
{
	return consists_of(text, false, "") &&
	       (text.len < 5 || (text.len == 5 && memcmp(text.ptr, "65535", 5) <= 0));
}

bool split_authority(struct npamp_span authority, struct npamp_span *host,
		     struct npamp_span *port)
{
	bool bracketed = skip_prefix(&authority, npamp_str("["));
	const char *end;

	if (!authority.len)
		return false;
	end = memchr(authority.ptr, bracketed ? ']' : ':', authority.len);
	if (bracketed && !end)
		return false;
	*host = end ? span_of(authority.ptr, end - authority.ptr) : authority;
	*port = span_of(host->ptr + host->len + bracketed, authority.len - host->len - bracketed);
	if (port->len && !skip_prefix(port, npamp_str(":")))
		return false;
	return host->len && consists_of(*host, true, bracketed ? ":." : "-._") &&
	       is_port(*port);
}

static struct in6_addr mapped(struct in_addr v4)
{
	return (struct in6_addr){ .s6_addr32 = { 0, 0, htonl(0xffff), v4.s_addr } };
}

bool parse_ip(struct npamp_span host, struct in6_addr *ip)
{
	char text[INET6_ADDRSTRLEN];
	struct in_addr v4;

	if (host.len >= sizeof(text))
		return false;
	*span_put(text, host) = '\0';
	if (!inet_pton(AF_INET, text, &v4))
		return inet_pton(AF_INET6, text, ip);
	*ip = mapped(v4);
	return true;
}

struct in6_addr ip_of(const struct sockaddr *address)
{
	if (address->sa_family == AF_INET)
		return mapped(((const struct sockaddr_in *)address)->sin_addr);
	return ((const struct sockaddr_in6 *)address)->sin6_addr;
}

bool is_loopback(const struct in6_addr *ip)
{
	return IN6_IS_ADDR_LOOPBACK(ip) ||
	       (IN6_IS_ADDR_V4MAPPED(ip) && ip->s6_addr[12] == IN_LOOPBACKNET);
}

bool names_this_host(struct npamp_span host)
{
	struct in6_addr ip;

	return span_is_caseless(host, "localhost") || (parse_ip(host, &ip) && is_loopback(&ip));
}

void resolve_service(struct service_addresses *service, const char *text)
{
	struct sockaddr_npamp found[MAX_SERVICE_ADDRESSES];
	struct npamp_failure why;
	int count = npamp_address_list(found, ARRAY_SIZE(found), text, &why);

	if (count == -EINVAL)
		usage_error("%s", why.text);
	/* The network may be late, so this is a failure after which the unit starts again. */
	if (count < 0)
		die("%s", why.text);
	service->count = count;
	service->local = found->snp_type == NPAMP_ADDR_SERVICE;
	while (count--)
		npamp_address_format(&found[count], service->at[count]);
}
