// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <sys/stat.h>

#include "credential.h"
#include "fields.h"

/* A shorter value is a version or a flag, which ordinary responses hold too. */
#define SHORTEST_SECRET	16

static struct npamp_field *fields;
static size_t count;

static bool is_token(struct npamp_span text)
{
	for (size_t i = 0; i < text.len; i++)
		if (!isalnum((unsigned char)text.ptr[i]) && !strchr("!#$%&'*+-.^_`|~", text.ptr[i]))
			return false;
	return true;
}

/* Returns NULL, or what is wrong with the line.  It never quotes it. */
static const char *add_line(const char *line)
{
	struct npamp_span text = trim(npamp_str(line));
	struct npamp_field field;

	if (!text.len || *text.ptr == '#')
		return NULL;
	if (!parse_field(&field, text) || !is_token(field.name) || !field.value.len)
		return "not a header field; write one such as \"Authorization: Bearer KEY\"";
	if (!is_field_text(field.value))
		return "a control character in the value";
	if (is_hop_by_hop(field.name) || is_field(&field, "content-length"))
		return "egress writes that field itself";
	field.name.ptr = must(strndup(field.name.ptr, field.name.len));
	field.value.ptr = must(strndup(field.value.ptr, field.value.len));
	fields = must(reallocarray(fields, count + 1, sizeof(*fields)));
	fields[count++] = field;
	return NULL;
}

void credential_load_file(const char *path)
{
	FILE *file = must(fdopen(open_input(path), "r"));
	size_t size = 0, before = count;
	char *room = NULL;
	struct stat st;
	ssize_t len;

	for (unsigned int number = 1; (len = getline(&room, &size, file)) >= 0; number++) {
		char *line = room;
		const char *why = text_line(&line, len) ?: add_line(line);

		if (why)
			die("%s:%u: %s", path, number, why);
	}
	if (ferror(file))
		die("cannot read %s: %m", path);
	if (count == before)
		die("%s holds no header field", path);
	if (!fstat(fileno(file), &st) && S_ISREG(st.st_mode) && (st.st_mode & 0004))
		say("anyone who can reach %s can read it, a sandbox too; run: chmod o-r", path);
	free(room);
	fclose(file);
	settings.lends = true;
}

void credential_load(const char *name)
{
	const char *folder = getenv("CREDENTIALS_DIRECTORY");
	char *path;

	if (!folder)
		die("systemd has passed no credentials; give the unit LoadCredential=%s:FILE",
		    name);
	credential_load_file(must(asprintf(&path, "%s/%s", folder, name) < 0 ? NULL : path));
	free(path);
}

bool credential_exists(void)
{
	return count;
}

bool credential_replaces(struct npamp_span name)
{
	for (size_t i = 0; i < count; i++)
		if (names_look_alike(name, fields[i].name))
			return true;
	return false;
}

void credential_put(struct link *link)
{
	for (size_t i = 0; i < count; i++)
		put_field(link, fields[i].name, fields[i].value);
}

/* The secret is the value's last word, after a scheme such as "Bearer". */
static bool holds_secret(struct npamp_span text)
{
	for (size_t i = 0; text.len && i < count; i++) {
		const char *space = strrchr(fields[i].value.ptr, ' ');
		struct npamp_span secret = space ? npamp_str(space + 1) : fields[i].value;

		if (secret.len >= SHORTEST_SECRET &&
		    memmem(text.ptr, text.len, secret.ptr, secret.len))
			return true;
	}
	return false;
}

bool credential_is_echoed(const struct npamp_http *http, struct npamp_span body)
{
	bool found = holds_secret(http->reason) || holds_secret(body);

	for (size_t i = 0; count && i < http->header_count; i++)
		found |= holds_secret(http->headers[i].value);
	for (size_t i = 0; count && i < http->trailer_count; i++)
		found |= holds_secret(http->trailers[i].value);
	return found;
}
