// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "payload.h"
#include "text.h"

#define READ_SIZE	(64 << 10)

void buffer_make_room(struct buffer *buffer, size_t room)
{
	size_t len = buffer->end - buffer->start;

	if (buffer->start)
		memmove(buffer->data, buffer->data + buffer->start, len);
	buffer->start = 0;
	buffer->end = len;
	if (buffer->size < 2 * len + room) {
		buffer->size = 2 * len + room;
		buffer->data = must(realloc(buffer->data, buffer->size));
	}
}

ssize_t buffer_read(struct buffer *buffer, int fd)
{
	ssize_t len;

	buffer_reserve(buffer, READ_SIZE);
	len = read(fd, buffer->data + buffer->end, buffer->size - buffer->end);
	if (len > 0)
		buffer->end += len;
	return len;
}

size_t buffer_next_line(struct buffer *buffer)
{
	struct npamp_span all = buffer_span(buffer);
	const char *newline = NULL;

	if (buffer->searched < all.len)
		newline = memchr(all.ptr + buffer->searched, '\n', all.len - buffer->searched);
	buffer->searched = newline ? (size_t)(newline + 1 - all.ptr) : all.len;
	return newline ? buffer->searched : 0;
}

struct npamp_span chomp(struct npamp_span line)
{
	if (line.len && line.ptr[line.len - 1] == '\n')
		line.len -= line.len > 1 && line.ptr[line.len - 2] == '\r' ? 2 : 1;
	return line;
}

bool parse_field(struct npamp_field *field, struct npamp_span line)
{
	const char *value = memchr(line.ptr, ':', line.len), *end = line.ptr + line.len;

	if (!value || value == line.ptr)
		return false;
	*field = (struct npamp_field){ .name = { line.ptr, value++ - line.ptr } };
	while (value < end && (*value == ' ' || *value == '\t'))
		value++;
	field->value = (struct npamp_span){ value, end - value };
	return true;
}

bool is_field(const struct npamp_field *field, const char *name)
{
	return field->name.len == strlen(name) && !strncasecmp(field->name.ptr, name, strlen(name));
}

const struct npamp_field *find_header(const struct npamp_http *http, const char *name)
{
	for (size_t i = 0; i < http->header_count; i++)
		if (is_field(&http->headers[i], name))
			return &http->headers[i];
	return NULL;
}

enum npamp_content guess_content(struct npamp_span message)
{
	bool is_map = message.len && (message.ptr[0] & 0xe0) == 0xa0;
	bool is_tagged = message.len > 3 && !memcmp(message.ptr, "\xd9\xd9\xf7", 3);

	return is_map || is_tagged ? NPAMP_CONTENT_CBOR : NPAMP_CONTENT_JSON;
}

const char *media_type(enum npamp_content content)
{
	if (content == NPAMP_CONTENT_GRPC)
		return "application/grpc+proto";
	return content == NPAMP_CONTENT_CBOR ? "application/cbor" : "application/json";
}

int open_input(const char *path)
{
	int fd = path && strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) : STDIN_FILENO;

	if (fd < 0)
		die("cannot open %s: %m", path);
	return fd;
}

struct npamp_span read_file(const char *path)
{
	const char *name = path ?: "standard input";
	struct buffer buffer = {};
	int fd = open_input(path);
	ssize_t len;

	while ((len = buffer_read(&buffer, fd)) > 0)
		if (buffer.end > NPAMP_MAX_FRAME)
			die("%s: too large: %s", name, npamp_reason_text(NPAMP_R_TOO_LARGE));
	if (len)
		die("cannot read %s: %m", name);
	if (fd != STDIN_FILENO)
		close(fd);
	return buffer_span(&buffer);
}

void load_description(struct npamp_things **things, const char *path)
{
	struct npamp_span json = read_file(path);
	struct npamp_failure why;

	if (npamp_things_add(things, json, &why))
		die("%s: %s", path, why.text);
	free((void *)json.ptr);
}
