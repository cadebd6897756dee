/* SPDX-License-Identifier: MIT */
/*
 * What the parts of "npampctl run" share.  A sandbox is a chain of processes:
 *
 *   npampctl run        root.  It makes a network namespace, puts the rules and
 *                       exposures there, and then only passes on signals.
 *   bwrap               the user, and PID 1 of a namespace that holds all below.
 *   npampctl run-init   confined.  It starts each ingress, and the command.
 *
 * The kernel kills bwrap when "run" dies, and everything below when bwrap dies.
 * The network namespace goes with its last process, and takes the rules and
 * exposures along, so no process has anything to clean up.
 */
#ifndef NPAMPCTL_RUN_H
#define NPAMPCTL_RUN_H

#include <sys/types.h>

#include "npampctl.h"

#define INIT_COMMAND	"run-init"
#define MAX_PORTS	64

/* Words that a NULL ends, unless there is none. */
struct words {
	char **at;
	size_t count;
};

/* One --allow.  Without @targets, it allows what is within @ceiling. */
struct grant {
	struct sockaddr_npamp service;
	struct words targets;
	enum npamp_effect ceiling;
};

/* One --http. */
struct port {
	unsigned int number;
	struct sockaddr_npamp service;
	char *protocol;
};

/* A sandbox, as the command line describes it. */
struct sandbox {
	uid_t uid;
	gid_t gid;
	char *user;			/* NULL if the uid has no name */
	struct grant *grants;
	size_t grant_count;
	struct port ports[MAX_PORTS];
	size_t port_count;
	const char *rate;
	struct words readable, writable, variables;
	char **command;
};

/* run.c */
void words_add(struct words *words, const char *word);

/* run_streams.c: makes descriptors 0 to 2 safe to pass on, or dies. */
void streams_confine(void);

/* run_network.c: moves this process to a new namespace that has the sandbox's rules. */
void sandbox_enter_network(const struct sandbox *sandbox);

/* run_bwrap.c: becomes bwrap.  The init process reads signal numbers from @signals. */
__noreturn void sandbox_exec(const struct sandbox *sandbox, int signals);

/* run_filter.c */

/* Returns a file that holds the sandbox's seccomp program. */
int filter_system_calls(void);
/* From now on, this process and its children open only @paths for writing. */
void filter_writes(const struct words *paths);

/* run_init.c: the exit status that a shell would give for the status of wait(). */
int exit_status(int status);

#endif
