// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/text.h"
#include "folder.h"
#include "identity.h"
#include "peers.h"

#define LOCK_FILE	"peers.lock"
#define MAX_WORDS	4
/* So many fit the 16-bit length of a netlink attribute. */
#define MAX_PEER_LINES	1024

static const char * const preamble[] = {
	"# The hosts that may use AF_NPAMP with this one; see \"npampctl peer\".",
	"#   peer NAME key BASE64              a public key of the peer",
	"#   peer NAME address IP[/LENGTH]     where this host may connect to it",
	"#   peer NAME generation 2|3|any      the N-PAMP that it must speak",
	"#   peer NAME flow-control on|auto    on: it expects FLOW_UPDATE",
	"version 1",
};

static void insert(struct peers *peers, size_t at, struct entry entry, const char *text)
{
	if (peers->count == peers->room) {
		peers->room = peers->room * 2 + 16;
		peers->entries = must(reallocarray(peers->entries, peers->room,
						   sizeof(entry)));
	}
	memmove(peers->entries + at + 1, peers->entries + at,
		(peers->count++ - at) * sizeof(entry));
	entry.text = must(strdup(text));
	peers->entries[at] = entry;
}

void peers_add(struct peers *peers, const struct entry *entry)
{
	char text[ENTRY_TEXT_SIZE];
	size_t at = peers->count;

	while (at && strcmp(peers->entries[at - 1].name, entry->name))
		at--;
	if (!at)
		at = peers->count;
	while (at && peers->entries[at - 1].kind > entry->kind &&
	       !strcmp(peers->entries[at - 1].name, entry->name))
		at--;
	insert(peers, at, *entry, entry_format(entry, text));
}

void peers_remove(struct peers *peers, struct entry *entry)
{
	free(entry->text);
	memmove(entry, entry + 1,
		(peers->entries + --peers->count - entry) * sizeof(*entry));
}

void peers_free(struct peers *peers)
{
	while (peers->count)
		free(peers->entries[--peers->count].text);
	free(peers->entries);
	*peers = (struct peers){};
}

struct entry *peers_find(const struct peers *peers, const struct entry *like,
			 const char *name)
{
	struct entry *entry;

	for (entry = peers->entries; entry < peers->entries + peers->count; entry++)
		if (!entry_compare(entry, like) && (!name || !strcmp(entry->name, name)))
			return entry;
	return NULL;
}

static int by_value(const void *left, const void *right)
{
	const struct entry *a = *(struct entry **)left, *b = *(struct entry **)right;

	return entry_compare(a, b) ?: (a > b) - (a < b);
}

static int by_name(const void *left, const void *right)
{
	const struct entry *a = *(struct entry **)left, *b = *(struct entry **)right;

	return strcmp(a->name, b->name) ?: (int)a->kind - (int)b->kind ?: (a > b) - (a < b);
}

static const struct entry **sorted(const struct peers *peers,
				   int (*compare)(const void *, const void *))
{
	const struct entry **list = must(calloc(peers->count + 1, sizeof(*list)));
	size_t i, count = 0;

	for (i = 0; i < peers->count; i++)
		if (peers->entries[i].kind != ENTRY_TEXT)
			list[count++] = &peers->entries[i];
	qsort(list, count, sizeof(*list), compare);
	return list;
}

const struct entry **peers_sorted(const struct peers *peers)
{
	return sorted(peers, by_name);
}

size_t peers_run(const struct entry **first)
{
	size_t count = 1;

	while (first[count] && !strcmp(first[count]->name, first[0]->name))
		count++;
	return count;
}

static size_t line_of(const struct peers *peers, const struct entry *entry)
{
	return entry - peers->entries + 1;
}

/* A second line with a key would keep it valid when the first is deleted. */
static int check_keys_differ(const struct peers *peers, const char *path)
{
	const struct entry **list = sorted(peers, by_value), **at;
	int ret = 0;

	for (at = list; !ret && at[0] && at[1] && at[1]->kind == ENTRY_KEY; at++) {
		if (entry_compare(at[0], at[1]))
			continue;
		say("%s:%zu: line %zu has this key already, for %s", path,
		    line_of(peers, at[1]), line_of(peers, at[0]), at[0]->name);
		ret = -1;
	}
	free(list);
	return ret;
}

static int check_settings(const struct peers *peers, const char *path)
{
	const struct entry **list = peers_sorted(peers), **at;
	int ret = 0;

	for (at = list; !ret && at[0] && at[1]; at++) {
		if (at[0]->kind < ENTRY_GENERATION || at[0]->kind != at[1]->kind ||
		    strcmp(at[0]->name, at[1]->name))
			continue;
		say("%s:%zu: line %zu sets this already", path, line_of(peers, at[1]),
		    line_of(peers, at[0]));
		ret = -1;
	}
	free(list);
	return ret;
}

static int check_sizes(const struct peers *peers, const char *path)
{
	const struct entry **list = peers_sorted(peers), **at = list;
	int ret;

	while (*at && peers_run(at) <= MAX_PEER_LINES)
		at += peers_run(at);
	ret = *at ? -1 : 0;
	if (ret)
		say("%s:%zu: %s has over %d keys and addresses", path,
		    line_of(peers, at[MAX_PEER_LINES]), at[0]->name, MAX_PEER_LINES);
	free(list);
	return ret;
}

static const char *parse_line(char *line, struct entry *entry, bool *versioned)
{
	char *word[MAX_WORDS + 1], *rest;
	int count = 0;

	*strchrnul(line, '#') = '\0';
	for (rest = line; *rest; rest++)
		if (!isprint((unsigned char)*rest) && *rest != '\t')
			return "a character that is not ASCII text, such as a no-break space";
	while (count <= MAX_WORDS && (word[count] = strtok_r(line, " \t", &rest))) {
		line = NULL;
		count++;
	}
	if (!count)
		return NULL;
	if (!*versioned) {
		*versioned = true;
		if (count != 2 || strcasecmp(word[0], "version"))
			return "the list must begin with \"version 1\"";
		return strcmp(word[1], "1") ? "this program reads only version 1" : NULL;
	}
	if (count == MAX_WORDS && !strcasecmp(word[0], "peer"))
		return entry_set_name(entry, word[1]) ?: entry_set(entry, word[2], word[3]);
	return "expected \"peer NAME key BASE64\" or \"peer NAME address IP[/LENGTH]\"";
}

static const char *add_line(struct peers *peers, char *line, size_t len, bool *versioned)
{
	const char *problem = text_line(&line, len);

	insert(peers, peers->count, (struct entry){}, line);
	return problem ?: parse_line(line, &peers->entries[peers->count - 1], versioned);
}

static int parse(struct peers *peers, FILE *file, const char *path)
{
	const char *problem = NULL;
	bool versioned = false;
	char *line = NULL;
	size_t room = 0;
	ssize_t len;

	while (!problem && (len = getline(&line, &room, file)) >= 0)
		problem = add_line(peers, line, len, &versioned);
	free(line);
	if (problem)
		say("%s:%zu: %s", path, peers->count, problem);
	else if (!feof(file))
		say("cannot read %s: %m", path);
	else if (!versioned)
		say("%s: no \"version 1\" line; an empty list needs it too", path);
	else
		return check_keys_differ(peers, path) ?: check_settings(peers, path) ?:
		       check_sizes(peers, path);
	return -1;
}

int peers_read(struct peers *peers, const char *folder, bool must_exist)
{
	char *path = folder_path(folder, PEERS_FILE);
	FILE *file = fopen(path, "re");
	int ret = 0;
	size_t i;

	*peers = (struct peers){};
	if (file) {
		ret = parse(peers, file, path);
		fclose(file);
	} else if (errno == ENOENT && !must_exist) {
		for (i = 0; i < ARRAY_SIZE(preamble); i++)
			insert(peers, i, (struct entry){}, preamble[i]);
	} else {
		say("cannot read %s: %m", path);
		ret = -1;
	}
	if (ret)
		peers_free(peers);
	free(path);
	return ret;
}

int peers_write(const struct peers *peers, const char *folder)
{
	size_t i, len = 0;
	char *text, *at;
	int ret;

	if (check_sizes(peers, PEERS_FILE))
		return -1;
	for (i = 0; i < peers->count; i++)
		len += strlen(peers->entries[i].text) + 1;
	text = must(malloc(len + 1));
	for (at = text, i = 0; i < peers->count; i++)
		at = stpcpy(stpcpy(at, peers->entries[i].text), "\n");
	ret = folder_write(folder, PEERS_FILE, text, len, 0644, true);
	free(text);
	return ret;
}

/* A file of its own, since whoever can open a file can hold its lock. */
int peers_lock(const char *folder, int operation)
{
	char *path = folder_path(folder, LOCK_FILE);
	int fd;

	if (access(path, F_OK) && !access(folder, W_OK))
		folder_write(folder, LOCK_FILE, "", 0, 0600, false);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	free(path);
	if (fd >= 0 && flock(fd, operation)) {
		close(fd);
		return -1;
	}
	return fd;
}
