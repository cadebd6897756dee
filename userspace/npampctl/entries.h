/* SPDX-License-Identifier: MIT */
/*
 * Agreements, rules, reservations and exposures as words.  A command and its line in
 * the configuration file share the parser, and "save" is the way back.
 */
#ifndef NPAMPCTL_ENTRIES_H
#define NPAMPCTL_ENTRIES_H

#include "npampctl.h"
#include "proto/npamp_mapping.h"

#define CONFIG_FILE	"npamp.conf"
#define CONFIG_VERSION	"1"
#define CAPITALS	"ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define RATE_SIZE	24

/* Each adds the attributes that the words after argv[0] describe. */
void agreement_parse(struct nl_msg *request, int argc, char **argv);
void rule_parse(struct nl_msg *request, int argc, char **argv);
void reservation_parse(struct nl_msg *request, int argc, char **argv);
void exposure_parse(struct nl_msg *request, int argc, char **argv);
/* The same for the message that "policy check" asks about.  Returns its --file, or NULL. */
const char *rule_parse_message(struct nl_msg *request, int argc, char **argv);

/* The value of a --uid.  After users_load(), names are those of that passwd(5) file alone. */
__u32 parse_user(const char *text);
void users_load(const char *path);

/* Each writes the words that would make the entry again. */
void agreement_write(FILE *to, struct nlmsghdr *reply);
void reservation_write(FILE *to, struct nlmsghdr *reply);
void exposure_write(FILE *to, struct nlmsghdr *reply);
/* The same as a string to free; @attrs is indexed by NPAMP_A_RULE_*. */
char *rule_text(struct nlattr **attrs);

/* The parts of a rule that other commands share. */
void rule_put_rate(struct nl_msg *request, const char *text);
/* "10/min" in @text, or NULL if the rule has no rate. */
const char *rule_rate(struct nlattr **attrs, char text[RATE_SIZE]);
/* Returns @text, if a message could have that target.  @what names the option. */
const char *rule_parse_target(const char *what, const char *text);
/* What follows the folder @prefix in @path, or NULL. */
const char *path_below(const char *path, const char *prefix);

/* Why the rule can match no message of the known agreements, as a string to free; or NULL. */
char *rule_mistake(struct nlattr **attrs);

/* Each makes agreements known: the kernel's, or one from a request's attributes. */
void agreements_load(void);
void agreement_remember(struct nlattr **attrs);
/* That of a known agreement, or else the one that the name chooses; or NULL. */
const struct npamp_mapping *agreement_mapping(const char *name);
/* That of each known agreement in turn, and then NULL. */
const struct npamp_mapping *agreement_mapping_at(size_t index);

#endif
