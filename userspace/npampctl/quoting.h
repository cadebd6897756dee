/* SPDX-License-Identifier: MIT */
/*
 * Words as a shell quotes them, with nothing expanded.  A backslash is special
 * only in $'...', since systemd's cgroup names have "\x2d" in them.
 */
#ifndef NPAMPCTL_QUOTING_H
#define NPAMPCTL_QUOTING_H

#include <stdio.h>

/* Writes any octets as one word of printable ASCII. */
void quote_word(FILE *to, const char *text, size_t len);

/*
 * Splits @line in place, up to any comment, and returns the count of words.
 * @words has room for one per two octets, and a NULL.  A fault is a usage error.
 */
int split_words(char *line, char **words);

#endif
