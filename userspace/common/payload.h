/* SPDX-License-Identifier: MIT */
/* Messages in buffers, files and pipes. */
#ifndef COMMON_PAYLOAD_H
#define COMMON_PAYLOAD_H

#include <npamp.h>
#include <sys/types.h>

/* The octets from @start to @end have not been consumed. */
struct buffer {
	char *data;
	size_t start, end, size;
	size_t searched;	/* from @start, with no newline found */
};

static inline struct npamp_span buffer_span(const struct buffer *buffer)
{
	if (!buffer->data)
		return (struct npamp_span){};
	return (struct npamp_span){ buffer->data + buffer->start, buffer->end - buffer->start };
}

/* For buffer_reserve(), once it has found too little. */
void buffer_make_room(struct buffer *buffer, size_t room);

/* Makes room for that many octets at @end.  The contents may move. */
static inline void buffer_reserve(struct buffer *buffer, size_t room)
{
	if (buffer->size - buffer->end < room)
		buffer_make_room(buffer, room);
}

static inline void buffer_add(struct buffer *buffer, struct npamp_span span)
{
	if (!span.len)
		return;
	buffer_reserve(buffer, span.len);
	memcpy(buffer->data + buffer->end, span.ptr, span.len);
	buffer->end += span.len;
}

static inline void buffer_consume(struct buffer *buffer, size_t len)
{
	buffer->start += len;
	buffer->searched = 0;
}

/* Like read(). */
ssize_t buffer_read(struct buffer *buffer, int fd);
/* The length up to the next newline, inclusive, after those found before; or 0. */
size_t buffer_next_line(struct buffer *buffer);

/* Without its final LF or CRLF. */
struct npamp_span chomp(struct npamp_span line);
/* Splits "Name: value".  Returns false if it is not that. */
bool parse_field(struct npamp_field *field, struct npamp_span line);
bool is_field(const struct npamp_field *field, const char *name);
/* The first of that name, or NULL. */
const struct npamp_field *find_header(const struct npamp_http *http, const char *name);
/* CBOR if @message begins like a CBOR map, and otherwise JSON. */
enum npamp_content guess_content(struct npamp_span message);
const char *media_type(enum npamp_content content);

/* Standard input for NULL or "-". */
int open_input(const char *path);
/* The whole file, for free(); it dies if that is more than a frame holds. */
struct npamp_span read_file(const char *path);
void load_description(struct npamp_things **things, const char *path);

#endif
