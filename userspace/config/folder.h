/* SPDX-License-Identifier: MIT */
/*
 * The configuration folder, which npampctl writes and npampd reads.  Here and
 * in identity.h and peers.h, a function that fails has printed why.
 */
#ifndef CONFIG_FOLDER_H
#define CONFIG_FOLDER_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* NPAMP_CONFIG, or /etc/npamp. */
const char *folder_default(void);
int folder_create(const char *folder);

/*
 * npampd claims its folder for its network namespace, until it exits.  So npampctl
 * can tell whether the folder that it was given is the one that is in force there.
 */
int folder_claim(const char *folder);
bool folder_is_claimed(const char *folder);

/* Returns a string to free.  Exits when there is no memory. */
char *folder_path(const char *folder, const char *name);

/*
 * A reader sees the old file or the whole new one, also after a crash.  A
 * file that is replaced keeps its owner and mode.  Unless @replace is set, an
 * existing file stays, and that is a success.
 */
int folder_write(const char *folder, const char *name, const void *data,
		 size_t len, mode_t mode, bool replace);
int folder_rename(const char *folder, const char *from, const char *to);

#endif
