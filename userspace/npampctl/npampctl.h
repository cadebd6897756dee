/* SPDX-License-Identifier: MIT */
/* What the commands share.  These helpers exit on failure, with a message. */
#ifndef NPAMPCTL_H
#define NPAMPCTL_H

#include <getopt.h>
#include <npamp.h>

#include "common/netlink.h"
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
 * @summary: a few words for the list of commands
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

/*
 * The next of @options, which may be NULL, with its value in optarg; or -1.
 * It handles --help, --json and -n itself, so every command calls it.
 */
int next_option(int argc, char **argv, const struct option *options);
/* After the options: the words that remain, of which there are @min to @max. */
char **operands(int argc, char **argv, int min, int max);
/* Exits with status 2. */
__printf(1, 2) __noreturn void usage_error(const char *format, ...);

/* parse.c: @what names the option in a message */

__u64 parse_number(const char *what, const char *text, __u64 max);
/* @least is NPAMP_EFFECT_NONE where "none" is allowed. */
enum npamp_effect parse_effect(const char *what, const char *text,
			       enum npamp_effect least);
struct sockaddr_npamp parse_address(const char *text);

/* kernel.c */

struct nl_msg *kernel_request(int cmd, int flags);
void kernel_talk(struct nl_msg *request, netlink_reply_fn *fn, void *arg);
void kernel_put_string(struct nl_msg *request, int type, const char *text);
/* A whole "show": the dump @cmd as a table, to which @row adds the cells. */
int show_dump(int argc, char **argv, int cmd, const char *const *columns,
	      netlink_reply_fn *row);

#endif
