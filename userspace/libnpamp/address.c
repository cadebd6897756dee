// SPDX-License-Identifier: MIT
/* Addresses as people write them. */
#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "words.h"

#define SCHEME		"npamp://"
#define DIGITS		"0123456789"
#define SERVICE_OCTETS	DIGITS "._-:/abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static int parse_service(struct sockaddr_npamp *addr, const char *name,
			 struct npamp_failure *why)
{
	size_t len = strspn(name, SERVICE_OCTETS);

	if (!len || name[len] || len >= NPAMP_SERVICE_SIZE)
		return fail(why, -EINVAL,
			    "a service name is 1 to %d letters, digits and \"._-:/\", unlike @%s",
			    NPAMP_SERVICE_SIZE - 1, name);
	addr->snp_type = NPAMP_ADDR_SERVICE;
	memcpy(addr->snp_service, name, len);
	return 0;
}

static void convert(struct sockaddr_npamp *addr, const struct addrinfo *found)
{
	if (found->ai_family == AF_INET) {
		const struct sockaddr_in *in = (void *)found->ai_addr;

		addr->snp_type = NPAMP_ADDR_INET;
		addr->snp_inet = in->sin_addr.s_addr;
	} else {
		const struct sockaddr_in6 *in6 = (void *)found->ai_addr;

		addr->snp_type = NPAMP_ADDR_INET6;
		addr->snp_scope_id = in6->sin6_scope_id;
		memcpy(addr->snp_inet6, &in6->sin6_addr, sizeof(addr->snp_inet6));
	}
}

/* The first of @addrs has the family and the port.  Returns how many are filled in. */
static int resolve(struct sockaddr_npamp *addrs, size_t room, const char *host, bool brackets,
		   struct npamp_failure *why)
{
	struct addrinfo *list, hints = {
		.ai_family = brackets ? AF_INET6 : AF_UNSPEC,
		.ai_flags = brackets ? AI_NUMERICHOST : 0,
		.ai_socktype = SOCK_STREAM,
	};
	const struct sockaddr_npamp blank = *addrs;
	int err = getaddrinfo(host, NULL, &hints, &list);
	size_t count = 0;

	if (err)
		return fail(why, -ENXIO, "cannot find the host %s: %s", host,
			    gai_strerror(err));
	for (const struct addrinfo *found = list; found && count < room; found = found->ai_next) {
		size_t first = 0;

		addrs[count] = blank;
		convert(&addrs[count], found);
		/* /etc/hosts may list an address twice. */
		while (memcmp(&addrs[first], &addrs[count], sizeof(*addrs)))
			first++;
		count += first == count;
	}
	freeaddrinfo(list);
	return count;
}

static int parse_url(struct sockaddr_npamp *addr, size_t room, const char *url,
		     struct npamp_failure *why)
{
	const char *start = url + strlen(SCHEME), *port;
	bool brackets = *start == '[';
	char host[NI_MAXHOST], *end;
	unsigned long number;
	size_t len;

	start += brackets;
	len = strcspn(start, brackets ? "]" : ":/");
	port = start + len + (start[len] == ']');
	if (!len || len >= sizeof(host) || *port++ != ':' || !strspn(port, DIGITS))
		return fail(why, -EINVAL,
			    "write npamp://host:port, with an IPv6 address in brackets, unlike %s",
			    url);

	number = strtoul(port, &end, 10);
	if (number > UINT16_MAX || end[*end == '/'])
		return fail(why, -EINVAL,
			    "an address ends with a port from 0 to 65535, and has IPv6 in brackets, unlike %s",
			    url);
	addr->snp_port = htons(number);
	snprintf(host, sizeof(host), "%.*s", (int)len, start);
	return resolve(addr, room, host, brackets, why);
}

int npamp_address_list(struct sockaddr_npamp *addr, size_t room, const char *text,
		       struct npamp_failure *why)
{
	if (!room)
		return 0;
	memset(addr, 0, sizeof(*addr));
	addr->snp_family = AF_NPAMP;
	if (*text == '@')
		return parse_service(addr, text + 1, why) ?: 1;
	if (!strncasecmp(text, SCHEME, strlen(SCHEME)))
		return parse_url(addr, room, text, why);
	return fail(why, -EINVAL,
		    "an address is @name or npamp://host:port, unlike \"%s\"", text);
}

int npamp_address_parse(struct sockaddr_npamp *addr, const char *text,
			struct npamp_failure *why)
{
	int count = npamp_address_list(addr, 1, text, why);

	return count < 0 ? count : 0;
}

char *npamp_address_format(const struct sockaddr_npamp *addr,
			   char text[NPAMP_ADDRESS_SIZE])
{
	char host[INET6_ADDRSTRLEN], scope[16] = "";

	switch (addr->snp_type) {
	case NPAMP_ADDR_SERVICE:
		snprintf(text, NPAMP_ADDRESS_SIZE, "@%.*s", NPAMP_SERVICE_SIZE,
			 addr->snp_service);
		break;
	case NPAMP_ADDR_INET:
		inet_ntop(AF_INET, &addr->snp_inet, host, sizeof(host));
		snprintf(text, NPAMP_ADDRESS_SIZE, SCHEME "%s:%u", host,
			 ntohs(addr->snp_port));
		break;
	case NPAMP_ADDR_INET6:
		inet_ntop(AF_INET6, addr->snp_inet6, host, sizeof(host));
		if (addr->snp_scope_id)
			snprintf(scope, sizeof(scope), "%%%u", addr->snp_scope_id);
		snprintf(text, NPAMP_ADDRESS_SIZE, SCHEME "[%s%s]:%u", host, scope,
			 ntohs(addr->snp_port));
		break;
	default:
		*text = '\0';
	}
	return text;
}
