// SPDX-License-Identifier: MIT
/* npampctl save: the kernel's state as a configuration file. */
#include <errno.h>

#include "entries.h"

static void rule_write(FILE *to, struct nlmsghdr *reply)
{
	struct nlattr *attrs[NPAMP_A_RULE_MAX + 1];
	char *text;

	netlink_parse(reply, attrs);
	text = rule_text(attrs);
	fputs(text, to);
	free(text);
}

static const struct section {
	const char *comment, *keywords;
	int cmd;
	void (*write)(FILE *to, struct nlmsghdr *reply);
	bool rare;	/* it has its comment only if it has a line */
} sections[] = {
	{ "The protocols that are carried.", "agreement add",
	  NPAMP_CMD_AGREEMENT_GET, agreement_write, false },
	{ "Service names that only one user may bind.", "reserve",
	  NPAMP_CMD_RESERVATION_GET, reservation_write, false },
	{ "Rules.  The first that matches a message decides it.", "policy add",
	  NPAMP_CMD_RULE_GET, rule_write, false },
	{ "The host's services that this namespace can reach.", "expose",
	  NPAMP_CMD_EXPOSURE_GET, exposure_write, true },
};

struct cursor {
	const struct section *section;
	FILE *to;
	bool begun;
};

static void begin_section(struct cursor *cursor)
{
	if (!cursor->begun)
		fprintf(cursor->to, "\n# %s\n", cursor->section->comment);
	cursor->begun = true;
}

static int write_line(struct nlmsghdr *reply, void *arg)
{
	struct cursor *cursor = arg;

	begin_section(cursor);
	fprintf(cursor->to, "%s ", cursor->section->keywords);
	cursor->section->write(cursor->to, reply);
	putc('\n', cursor->to);
	return 0;
}

/* Returns NULL if the kernel noticed a change meanwhile. */
static char *snapshot(void)
{
	char *text;
	size_t len;
	struct cursor at = { sections, must(open_memstream(&text, &len)), false };
	int err = 0;

	fputs("# AF_NPAMP's configuration, for \"npampctl apply\".\n", at.to);
	fputs("version " CONFIG_VERSION "\n", at.to);
	for (; !err && at.section < sections + ARRAY_SIZE(sections); at.section++) {
		at.begun = false;
		if (!at.section->rare)
			begin_section(&at);
		err = kernel_try(kernel_request(at.section->cmd, NLM_F_DUMP), write_line, &at);
		if (err == DUMP_UNKNOWN)
			err = 0;
	}
	must(fclose(at.to) ? NULL : text);
	if (!err)
		return text;
	if (err != -EINTR)
		die("%s", kernel.error);
	free(text);
	return NULL;
}

/* A change between the dumps would give a mixture, so two snapshots must agree. */
static int save_run(int argc, char **argv)
{
	char *text = NULL, *before = NULL;

	next_option(argc, argv, NULL);
	operands(argc, argv, 0, 0);
	for (int tries = 0; !text || !before || strcmp(text, before); tries++) {
		if (tries == DUMP_TRIES)
			die("the configuration keeps changing; try again");
		free(before);
		before = text;
		text = snapshot();
	}
	fputs(text, stdout);
	free(before);
	free(text);
	return 0;
}

COMMAND(save) = {
	.name = "save",
	.summary = "print a network namespace's configuration as a file",
	.help =
	"Usage: npampctl save\n"
	"\n"
	"Prints what \"npampctl apply\" turns back into the same state.  Users appear\n"
	"as numbers.  The peer list has a file of its own; see \"npampctl peer\".\n"
	"\n"
	"Example:\n"
	"  npampctl save >new.conf && mv new.conf /etc/npamp/npamp.conf\n",
	.run = save_run,
};
