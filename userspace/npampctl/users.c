// SPDX-License-Identifier: MIT
/* The names of users: this machine's, or those of the machine that a file is meant for. */
#include <pwd.h>

#include "entries.h"

static const char *passwd_path;
static struct user {
	char *name;
	uid_t uid;
} *users;
static size_t user_count;

void users_load(const char *path)
{
	FILE *file = must(fdopen(open_input(path), "r"));
	const struct passwd *entry;

	while ((entry = fgetpwent(file))) {
		users = must(reallocarray(users, user_count + 1, sizeof(*users)));
		users[user_count++] = (struct user){ must(strdup(entry->pw_name)), entry->pw_uid };
	}
	if (ferror(file))
		die("cannot read %s: %m", path);
	fclose(file);
	passwd_path = path;
}

__u32 parse_user(const char *text)
{
	if (!passwd_path || !text[strspn(text, "0123456789")])
		return parse_uid("--uid", text);
	for (size_t i = 0; i < user_count; i++)
		if (!strcmp(users[i].name, text))
			return users[i].uid;
	usage_error("there is no user \"%s\" in %s", text, passwd_path);
}
