// SPDX-License-Identifier: MIT
/* The file of pinned tools, which npamp-tools(5) describes. */
#include <ctype.h>
#include <openssl/crypto.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <unistd.h>

#include "mcp.h"
#include "mcp_tools.h"

#define BLANKS		" \t"
#define VERSION		"1"
#define NAME_WIDTH	31

static const char preamble[] =
	"# The tools that \"npamp-gateway egress --tools\" offers.  Correct an effect\n"
	"# that is wrong, and delete the line of a tool that nobody is to use.\n"
	"version " VERSION "\n";

struct place {
	const char *path;
	unsigned int line;
	char *rest;
};

__printf(2, 3) __noreturn static void refuse(const struct place *place, const char *format, ...)
{
	char text[512];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	die("%s:%u: %s", place->path, place->line, text);
}

/* NULL at the end of the line, and at a comment. */
static char *next_word(struct place *place)
{
	char *word = strtok_r(place->rest, BLANKS, &place->rest);

	return word && *word != '#' ? word : NULL;
}

static struct npamp_span decode_name(const struct place *place, char *word)
{
	char *to = word;

	for (const char *from = word; *from; from++, to++) {
		*to = *from;
		if (*to != '%')
			continue;
		if (!isxdigit((unsigned char)from[1]) || !isxdigit((unsigned char)from[2]))
			refuse(place, "in a name, two hexadecimal digits must follow \"%%\"");
		*to = OPENSSL_hexchar2int(from[1]) << 4 | OPENSSL_hexchar2int(from[2]);
		from += 2;
	}
	if (to - word > UINT8_MAX || memchr(word, '\0', to - word))
		refuse(place, "a name has at most 255 octets, and no NUL");
	return span_of(word, to - word);
}

static void read_hashes(struct mcp_tool *tool, struct place *place)
{
	const char *word;
	size_t len;

	while ((word = next_word(place))) {
		if (tool->hash_count == MCP_MAX_HASHES)
			refuse(place, "a tool has at most %d hashes", MCP_MAX_HASHES);
		if (!OPENSSL_hexstr2buf_ex(tool->hashes[tool->hash_count++], MCP_HASH_SIZE, &len,
					   word, '\0') || len != MCP_HASH_SIZE)
			refuse(place, "\"%s\" is not a hash of 64 hexadecimal digits", word);
	}
	if (!tool->hash_count)
		refuse(place, "the hash is missing; \"npamp-gateway pin\" writes it");
}

static void read_tool(struct mcp_tools *tools, struct place *place, char *word)
{
	struct npamp_span name = decode_name(place, word);
	const char *effect = next_word(place) ?: "";
	struct mcp_tool *tool;

	if (mcp_tool_find(tools, name))
		refuse(place, "the tool \"%.*s\" has a line already", (int)name.len, name.ptr);
	if (npamp_effect_parse(effect) < NPAMP_EFFECT_READ_ONLY)
		refuse(place,
		       "\"%s\" is not read_only, idempotent_write, non_idempotent_write or destructive",
		       effect);
	tool = mcp_tool_add(tools, name);
	tool->effect = npamp_effect_parse(effect);
	read_hashes(tool, place);
}

static void read_version(struct place *place, const char *word)
{
	const char *version = next_word(place);

	if (strcasecmp(word, "version") || !version || next_word(place))
		refuse(place, "a file of tools begins with \"version " VERSION "\"");
	if (strcmp(version, VERSION))
		refuse(place, "version %s needs a newer npamp-gateway", version);
}

void mcp_pin_read(struct mcp_tools *tools, const char *path)
{
	struct place place = { .path = path };
	FILE *file = fopen(path, "re");
	char *line = NULL, *word;
	const char *why;
	size_t size;
	ssize_t len;

	while (file && (len = getline(&line, &size, file)) >= 0) {
		place.line++;
		place.rest = line;
		why = text_line(&place.rest, len);
		if (why)
			refuse(&place, "%s", why);
		word = next_word(&place);
		if (word && tools->pinned)
			read_tool(tools, &place, word);
		else if (word)
			read_version(&place, word);
		tools->pinned |= !!word;
	}
	if (!file || ferror(file))
		die("cannot read %s: %m", path);
	if (!tools->pinned)
		die("%s: a file of tools begins with \"version " VERSION "\"", path);
	fclose(file);
	free(line);
}

static void write_tool(FILE *file, const struct mcp_tool *tool)
{
	int width = 0;

	for (const unsigned char *c = (const void *)tool->name.ptr; *c; c++)
		width += fprintf(file, *c > ' ' && *c <= '~' && !strchr("%#", *c) ? "%c" : "%%%02X",
				 *c);
	fprintf(file, "%*s %-20s", width < NAME_WIDTH ? NAME_WIDTH - width : 0, "",
		npamp_effect_name(tool->effect));
	for (size_t i = 0; i < tool->hash_count; i++)
		for (size_t at = 0; at < MCP_HASH_SIZE; at++)
			fprintf(file, at ? "%02x" : " %02x", tool->hashes[i][at]);
	fputc('\n', file);
}

static void write_tools(FILE *file, const struct mcp_tools *tools)
{
	fputs(preamble, file);
	for (size_t i = 0; i < tools->count; i++)
		write_tool(file, tools->at[i]);
	if (fflush(file) || ferror(file))
		die("cannot write the tools: %m");
}

static bool is_unchanged(const struct mcp_tool *tool, const struct mcp_tool *old)
{
	for (size_t i = 0; i < tool->hash_count; i++)
		if (!mcp_tool_has_hash(old, tool->hashes[i]))
			return false;
	return true;
}

/* The operator has not seen a changed definition, so it cannot lower an effect. */
static void keep_corrections(struct mcp_tools *tools, const char *path)
{
	/* It is static since a set is never freed. */
	static struct mcp_tools before;

	mcp_pin_read(&before, path);
	for (size_t i = 0; i < tools->count; i++) {
		struct mcp_tool *tool = tools->at[i], *old = mcp_tool_find(&before, tool->name);
		bool unchanged = old && is_unchanged(tool, old);

		if (unchanged || (old && old->effect > tool->effect))
			tool->effect = old->effect;
		if (!unchanged)
			say("\"%s\" %s, and is now pinned as %s", tool->name.ptr,
			    old ? "has changed" : "is new", npamp_effect_name(tool->effect));
	}
	for (size_t i = 0; i < before.count; i++)
		if (!mcp_tool_find(tools, before.at[i]->name))
			say("\"%s\" is gone", before.at[i]->name.ptr);
}

void mcp_pin_write(struct mcp_tools *tools, const char *path)
{
	struct stat old = {};
	char *temporary;
	FILE *file;

	if (!path) {
		write_tools(stdout, tools);
		return;
	}
	if (!lstat(path, &old) && !S_ISREG(old.st_mode))
		die("%s is not a regular file", path);
	if (old.st_size)
		keep_corrections(tools, path);

	/* An egress that starts meanwhile reads either file whole. */
	if (asprintf(&temporary, "%s.%d", path, getpid()) < 0)
		must(NULL);
	file = fopen(temporary, "wxe");
	if (!file)
		die("cannot write %s: %m", temporary);
	write_tools(file, tools);
	if ((old.st_mode && (fchown(fileno(file), old.st_uid, old.st_gid) ||
			     fchmod(fileno(file), old.st_mode))) ||
	    fsync(fileno(file)) || fclose(file) || rename(temporary, path)) {
		say("cannot write %s: %m", path);
		unlink(temporary);
		exit(EXIT_FAILURE);
	}
	free(temporary);
}
