/* SPDX-License-Identifier: MIT */
/* What the commands share.  These helpers exit on failure, with a message. */
#ifndef NPAMPCTL_H
#define NPAMPCTL_H

#include <getopt.h>
#include <npamp.h>

#include "common/netlink.h"
#include "common/parse.h"
#include "common/payload.h"
#include "common/text.h"

/* argv[0] is the command or its verb.  Returns the exit status. */
typedef int command_fn(int argc, char **argv);

struct verb {
	const char *name;
	command_fn *run;
};

/**
 * struct command - an object of the command line
 * @name: its word
 * @summary: a few words for the list of commands, or NULL to stay out of it
 * @help: usage and examples
 * @verbs: ended by an empty one, or NULL
 * @run: what it does when no verb is given; for an object with verbs, "show"
 */
struct command {
	const char *name;
	const char *summary;
	const char *help;
	const struct verb *verbs;
	command_fn *run;
};

/*
 * "COMMAND(stats) = { ... };" in any file adds a command: the linker gathers
 * them into one table, in the order of the files' names.
 */
#define __command	__attribute((used, section("commands"), aligned(sizeof(void *))))
#define COMMAND(name)	__command static const struct command name##_command
extern const struct command __start_commands[], __stop_commands[];

/* main.c */

/* The value of -n, or NULL. */
extern const char *netns_name;

#define OWN_NAMESPACE	"/proc/self/ns/net"

/* A descriptor of the network namespace with that name or path. */
int open_namespace(const char *name);
/* The same if @name is given.  Otherwise the namespace that -n has left, or -1. */
int host_namespace(const char *name);

/*
 * Set while the words come from a line of a file.  A usage error then names
 * the line and has status 1, the common options are unknown, and the others
 * may be in any letter case.
 */
extern struct origin {
	const char *file;
	size_t line;
} origin;

/*
 * The next of @options, which may be NULL, with its value in optarg; or -1.
 * It handles --help, --json and -n itself, so every command calls it.
 */
int next_option(int argc, char **argv, const struct option *options);
/* The same, but the options end at the first operand, which begins another command. */
int next_leading_option(int argc, char **argv, const struct option *options);
/*
 * All the options at once: @values[val] becomes the value of each, or "" for a
 * flag.  One that is repeated is an error, not a list or a correction.
 */
void take_options(int argc, char **argv, const struct option *options,
		  const char **values);
/* After the options: the words that remain, of which there are @min to @max. */
char **operands(int argc, char **argv, int min, int max);
/* For a command with no verb: the words are those of "add", not of "show". */
bool names_a_service(int argc, char **argv);

/* kernel.c */

/* How often a listing starts again because of a change. */
#define DUMP_TRIES	100
/* During an upgrade the old module is still loaded.  What it cannot list, it does not have. */
#define DUMP_UNKNOWN	(-EOPNOTSUPP)

extern struct netlink kernel;

struct nl_msg *kernel_request(int cmd, int flags);
void kernel_talk(struct nl_msg *request, netlink_reply_fn *fn, void *arg);
/* The same, but it returns a negative errno with kernel.error set. */
int kernel_try(struct nl_msg *request, netlink_reply_fn *fn, void *arg);
/* Gives @fn each reply of the dump @cmd, once it has them all from one state. */
void kernel_dump(int cmd, netlink_reply_fn *fn, void *arg);
void kernel_put_string(struct nl_msg *request, int type, const char *text);
/* A whole "show", with --wide: the dump @cmd, of which @row makes a table. */
int show_dump(int argc, char **argv, int cmd, const char *const *columns,
	      netlink_reply_fn *row);
/* Returns @text, which is empty if @attr is absent. */
char *attr_address(const struct nlattr *attr, char text[NPAMP_ADDRESS_SIZE]);

/* listener.c */

struct listener {
	const struct sockaddr_npamp *address;
	bool found, draining;
	unsigned int pid, ceiling, waiting;
	char protocols[NPAMP_MAX_PROTOCOLS][NPAMP_NAME_SIZE];
	size_t protocol_count;
};

bool listener_find(struct listener *listener, const struct sockaddr_npamp *address);

/* offered.c */

void offered_load(void);
/* An empty string matches any, so with an empty @name it asks whether there is a catalog. */
bool is_offered(const char *service, const char *protocol, const char *name);

/* status.c */

struct status {
	bool daemon;
	bool other_folder;	/* the daemon's is not this process's */
	size_t peer_keys;
};

/* Returns as kernel_try() does. */
int status_read(struct status *status);
/* The configuration folder.  It dies if a daemon here uses another. */
const char *daemon_folder(void);

#endif
