/* SPDX-License-Identifier: MIT */
/* A refusal, which the history and the monitor show alike. */
#ifndef NPAMPCTL_REFUSALS_H
#define NPAMPCTL_REFUSALS_H

#include "npampctl.h"

#define REFUSAL_COLUMNS								\
	"time", WIDE("serial"), "count", "reason", "uid", "pid", WIDE("socket"),	\
	WIDE("cgroup"), "peer", WIDE("source"), "service", WIDE("kind"), "protocol",	\
	"method", WIDE("label"), WIDE("effect"), WIDE("ceiling"), "rule",		\
	WIDE("rule_text"), WIDE("cause"), "target", WIDE("netns"),			\
	"sandbox_rule", WIDE("reported")

netlink_reply_fn refusal_row;

/* What a finished call shares with a refusal.  A rule gives its position and its text. */
void cell_attr_kind(const struct nlattr *attr);
void cell_rule(struct nlattr *nest);
bool is_sandbox_rule(struct nlattr *nest);
const char *outcome_name(unsigned int outcome);

#endif
