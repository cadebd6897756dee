/* SPDX-License-Identifier: MIT */
/*
 * Agreements, rules and reservations as words.  A command and its line in the
 * configuration file share the parser, and "save" is the way back.
 */
#ifndef NPAMPCTL_ENTRIES_H
#define NPAMPCTL_ENTRIES_H

#include "npampctl.h"

#define CONFIG_FILE	"npamp.conf"
#define CONFIG_VERSION	"1"

/* Each adds the attributes that the words after argv[0] describe. */
void agreement_parse(struct nl_msg *request, int argc, char **argv);
void rule_parse(struct nl_msg *request, int argc, char **argv);
void reservation_parse(struct nl_msg *request, int argc, char **argv);
/* The same for the message that "policy check" asks about. */
void rule_parse_message(struct nl_msg *request, int argc, char **argv);

/* Each writes the words that would make the entry again. */
void agreement_write(FILE *to, struct nlmsghdr *reply);
void reservation_write(FILE *to, struct nlmsghdr *reply);
/* The same as a string to free; @attrs is indexed by NPAMP_A_RULE_*. */
char *rule_text(struct nlattr **attrs);

#endif
