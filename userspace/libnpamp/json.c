// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "json.h"

#define SHOWN		12	/* octets of the text at a fault */

/* yajl allocates five small blocks for each document.  They come from the stack. */
#define BLOCKS		8
#define BLOCK_SIZE	128

struct pool {
	size_t used;
	max_align_t blocks[BLOCKS][BLOCK_SIZE / sizeof(max_align_t)];
};

static bool pool_has(const struct pool *pool, const void *block)
{
	return (uintptr_t)block - (uintptr_t)pool->blocks < sizeof(pool->blocks);
}

static void *pool_alloc(void *arg, size_t size)
{
	struct pool *pool = arg;

	if (size > BLOCK_SIZE || pool->used == BLOCKS)
		return malloc(size);
	return pool->blocks[pool->used++];
}

static void *pool_resize(void *pool, void *block, size_t size)
{
	void *moved;

	if (!block)
		return pool_alloc(pool, size);
	if (!pool_has(pool, block))
		return realloc(block, size);
	if (size <= BLOCK_SIZE)
		return block;
	moved = malloc(size);
	return moved ? memcpy(moved, block, BLOCK_SIZE) : NULL;
}

static void pool_free(void *pool, void *block)
{
	if (!pool_has(pool, block))
		free(block);
}

static void explain(yajl_handle parser, struct npamp_span text, size_t at,
		    char cause[JSON_CAUSE_SIZE])
{
	char *error = (char *)yajl_get_error(parser, 0, NULL, 0);
	size_t line = 1, column = 1, shown = 0;

	/* yajl has taken the octet that is wrong. */
	at -= !!at;
	for (size_t i = 0; i < at; i++) {
		line += text.ptr[i] == '\n';
		column = text.ptr[i] == '\n' ? 1 : column + 1;
	}
	while (shown < SHOWN && at + shown < text.len && (__u8)text.ptr[at + shown] >= ' ')
		shown++;
	if (memchr(text.ptr, 0, text.len < 4 ? text.len : 4))
		snprintf(cause, JSON_CAUSE_SIZE, "it looks like UTF-16; save it as UTF-8");
	else
		snprintf(cause, JSON_CAUSE_SIZE, "line %zu, column %zu, at \"%.*s\": %.*s", line,
			 column, (int)shown, text.ptr + at,
			 error ? (int)strcspn(error, "\n") : 0, error ?: "");
	yajl_free_error(parser, (unsigned char *)error);
}

int json_parse(struct npamp_span text, const yajl_callbacks *callbacks, void *arg,
	       char cause[JSON_CAUSE_SIZE])
{
	struct pool pool;
	yajl_alloc_funcs memory = { pool_alloc, pool_resize, pool_free, &pool };
	yajl_handle parser;
	yajl_status status;
	size_t at;

	pool.used = 0;
	parser = yajl_alloc(callbacks, &memory, arg);
	if (!parser)
		return -ENOMEM;
	text.ptr = text.ptr ?: "";
	status = yajl_parse(parser, (const unsigned char *)text.ptr, text.len);
	at = yajl_get_bytes_consumed(parser);
	/* yajl would pass a string that begins after the value and never ends. */
	if (status == yajl_status_ok)
		status = yajl_parse(parser, (const unsigned char *)"\n", 1) ?:
			 yajl_complete_parse(parser);
	if (status == yajl_status_error)
		explain(parser, text, at, cause);
	yajl_free(parser);

	if (status == yajl_status_ok)
		return 0;
	return status == yajl_status_error ? -EBADMSG : -ECANCELED;
}
