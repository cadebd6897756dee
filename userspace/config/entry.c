// SPDX-License-Identifier: MIT
/* The values on one line of the peer list. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "identity.h"
#include "peers.h"

#define DIGITS	"0123456789"
#define LETTERS	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

const char *entry_set_name(struct entry *entry, const char *text)
{
	size_t len = strspn(text, LETTERS DIGITS "._-:/");

	if (!len || text[len] || len >= sizeof(entry->name))
		return "a peer's name is 1 to 31 letters, digits and ._-:/";
	memcpy(entry->name, text, len + 1);
	return NULL;
}

const char *entry_set_key(struct entry *entry, const char *text)
{
	entry->kind = ENTRY_KEY;
	if (!key_parse(text, entry->key))
		return "a key is the 44 characters of base64 that \"npampctl identity\" prints";
	return NULL;
}

static bool parse_address(struct prefix *prefix, const char *text, size_t len)
{
	char address[INET6_ADDRSTRLEN];

	if (len > 2 && text[0] == '[' && text[len - 1] == ']') {
		text++;
		len -= 2;
	}
	if (len >= sizeof(address))
		return false;
	*(char *)mempcpy(address, text, len) = '\0';
	prefix->size = strchr(address, ':') ? 16 : 4;
	return inet_pton(prefix->size == 4 ? AF_INET : AF_INET6, address,
			 prefix->address) == 1;
}

const char *entry_set_address(struct entry *entry, const char *text)
{
	const char *slash = strchrnul(text, '/');
	struct prefix *prefix = &entry->prefix;
	unsigned long length, bit;

	entry->kind = ENTRY_ADDRESS;
	memset(entry->key, 0, sizeof(entry->key));
	if (!parse_address(prefix, text, slash - text))
		return "an address is IPv4 or IPv6, with no port, and may end in /LENGTH";
	length = *slash ? strtoul(slash + 1, NULL, 10) : prefix->size * 8U;
	if (length > prefix->size * 8U ||
	    (*slash && (!slash[1] || slash[1 + strspn(slash + 1, DIGITS)])))
		return "a prefix length is 0 to 32 for IPv4, and 0 to 128 for IPv6";
	prefix->length = length;
	for (bit = length; bit < prefix->size * 8U; bit++)
		prefix->address[bit / 8] &= ~(0x80 >> bit % 8);
	return NULL;
}

int entry_compare(const struct entry *a, const struct entry *b)
{
	return (int)a->kind - (int)b->kind ?: memcmp(a->key, b->key, sizeof(a->key));
}

char *prefix_format(const struct prefix *prefix, char text[PREFIX_TEXT_SIZE])
{
	inet_ntop(prefix->size == 4 ? AF_INET : AF_INET6, prefix->address, text,
		  PREFIX_TEXT_SIZE);
	if (prefix->length != prefix->size * 8)
		sprintf(text + strlen(text), "/%u", prefix->length);
	return text;
}
