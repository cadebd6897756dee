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

static const char *set_generation(struct entry *entry, const char *text)
{
	entry->kind = ENTRY_GENERATION;
	entry->setting = strcasecmp(text, "any") ? *text - '0' : 0;
	if (strcasecmp(text, "any") && strcmp(text, "2") && strcmp(text, "3"))
		return "a generation is 2, 3 or any";
	return NULL;
}

static const char *set_flow_control(struct entry *entry, const char *text)
{
	entry->kind = ENTRY_FLOW_CONTROL;
	entry->setting = !strcasecmp(text, "on");
	return entry->setting || !strcasecmp(text, "auto") ? NULL : "flow-control is on or auto";
}

static const struct {
	const char *word;
	const char *(*set)(struct entry *entry, const char *text);
} kinds[] = {
	[ENTRY_KEY] = { "key", entry_set_key },
	[ENTRY_ADDRESS] = { "address", entry_set_address },
	[ENTRY_GENERATION] = { "generation", set_generation },
	[ENTRY_FLOW_CONTROL] = { "flow-control", set_flow_control },
};

const char *entry_set(struct entry *entry, const char *kind, const char *text)
{
	for (int i = ENTRY_KEY; i <= ENTRY_FLOW_CONTROL; i++)
		if (!strcasecmp(kind, kinds[i].word))
			return kinds[i].set(entry, text);
	return "a peer's line has a key, an address, a generation or flow-control";
}

const char *entry_value(const struct entry *entry, char text[ENTRY_TEXT_SIZE])
{
	const struct prefix *prefix = &entry->prefix;

	switch (entry->kind) {
	case ENTRY_KEY:
		return key_format(entry->key, text);
	case ENTRY_ADDRESS:
		inet_ntop(prefix->size == 4 ? AF_INET : AF_INET6, prefix->address, text,
			  ENTRY_TEXT_SIZE);
		if (prefix->length != prefix->size * 8)
			sprintf(text + strlen(text), "/%u", prefix->length);
		return text;
	case ENTRY_GENERATION:
		sprintf(text, "%u", entry->setting);
		return entry->setting ? text : "any";
	default:
		return entry->setting ? "on" : "auto";
	}
}

char *entry_format(const struct entry *entry, char text[ENTRY_TEXT_SIZE])
{
	char value[ENTRY_TEXT_SIZE];

	snprintf(text, ENTRY_TEXT_SIZE, "peer %s %s %.64s", entry->name, kinds[entry->kind].word,
		 entry_value(entry, value));
	return text;
}
