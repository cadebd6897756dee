/* SPDX-License-Identifier: MIT */
/* The peer list: its file, and its way into the kernel. */
#ifndef CONFIG_PEERS_H
#define CONFIG_PEERS_H

#include <arpa/inet.h>
#include <stdbool.h>
#include <linux/npamp.h>

#define PEERS_FILE		"peers"
#define ENTRY_TEXT_SIZE		128

struct prefix {
	__u8 size;		/* of the address: 4 or 16 */
	__u8 length;		/* the bits after it are zero */
	__u8 address[16];
};

enum entry_kind {
	ENTRY_TEXT,		/* a comment, a blank line or the version */
	ENTRY_KEY,
	ENTRY_ADDRESS,
	/* A peer has at most one of each of these settings. */
	ENTRY_GENERATION,
	ENTRY_FLOW_CONTROL,
};

/* One line.  Its text is kept, so that an edit leaves the others as typed. */
struct entry {
	char *text;
	enum entry_kind kind;
	char name[NPAMP_NAME_SIZE];
	union {			/* unused octets are zero */
		__u8 key[NPAMP_KEY_SIZE];
		struct prefix prefix;
		__u8 setting;	/* 0 for the default */
	};
};

struct peers {
	struct entry *entries;
	size_t count, room;
};

/* These return NULL, or why the text is refused. */
const char *entry_set_name(struct entry *entry, const char *text);
const char *entry_set_key(struct entry *entry, const char *text);
const char *entry_set_address(struct entry *entry, const char *text);
/* The @kind is the second word of a line, such as "key". */
const char *entry_set(struct entry *entry, const char *kind, const char *text);
/* The line for it. */
char *entry_format(const struct entry *entry, char text[ENTRY_TEXT_SIZE]);
/* The last word of that. */
const char *entry_value(const struct entry *entry, char text[ENTRY_TEXT_SIZE]);
/* Orders by kind and value, and ignores the name. */
int entry_compare(const struct entry *a, const struct entry *b);

/*
 * Hold the lock from reading the file until the kernel has the list, so that
 * an older list never follows a newer one.  Returns a descriptor to close, or
 * -1 with errno and no message.  @operation is that of flock().
 */
int peers_lock(const char *folder, int operation);

/* A missing file is an empty list unless @must_exist. */
int peers_read(struct peers *peers, const char *folder, bool must_exist);
int peers_write(const struct peers *peers, const char *folder);
void peers_free(struct peers *peers);

/* The entry with the same kind and value, and if @name is given that name. */
struct entry *peers_find(const struct peers *peers, const struct entry *like,
			 const char *name);
/* Beside the peer's other lines, keys above addresses. */
void peers_add(struct peers *peers, const struct entry *entry);
void peers_remove(struct peers *peers, struct entry *entry);

/* The peers' lines by name, kind and line, then NULL.  Free the array. */
const struct entry **peers_sorted(const struct peers *peers);
/* How many entries of such an array, from @first on, are of one peer. */
size_t peers_run(const struct entry **first);

/* Replaces the kernel's list.  A peer that has no key left is not sent. */
struct netlink;
int peers_send(const struct peers *peers, struct netlink *nl);

#endif
