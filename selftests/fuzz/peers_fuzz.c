// SPDX-License-Identifier: MIT
/* The peer list.  Each entry that it yields is written as a line that yields it again. */
#include <stdio.h>
#include <string.h>

#include "config/peers.h"
#include "fuzz.h"

static const void *content;
static size_t content_len;

/* The linker sends peers_read() here, so no file is touched. */
FILE *__wrap_fopen(const char *path, const char *mode)
{
	return fmemopen((void *)content, content_len, "r");
}

static int read_list(struct peers *peers, const void *text, size_t len)
{
	content = text;
	content_len = len;
	return peers_read(peers, "", true);
}

static void check_written(const struct entry *entry)
{
	struct peers written = {}, read;
	char text[256];

	peers_add(&written, entry);
	check(!read_list(&read, text, sprintf(text, "version 1\n%s\n", written.entries->text)));
	check(peers_find(&read, entry, entry->name));
	peers_free(&written);
	peers_free(&read);
}

void fuzz(const unsigned char *data, size_t size)
{
	struct peers peers;

	if (read_list(&peers, data, size)) {
		check(!peers.count);
		return;
	}
	for (size_t i = 0; i < peers.count; i++)
		if (peers.entries[i].kind != ENTRY_TEXT)
			check_written(&peers.entries[i]);
	peers_free(&peers);
}
