// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdio.h>

#include "json.h"

static void explain(yajl_handle parser, struct npamp_span text, size_t at,
		    char cause[JSON_CAUSE_SIZE])
{
	char *error = (char *)yajl_get_error(parser, 0, NULL, 0);
	size_t line = 1;

	for (size_t i = 0; i + 1 < at; i++)
		line += text.ptr[i] == '\n';
	if (memchr(text.ptr, 0, text.len < 4 ? text.len : 4))
		snprintf(cause, JSON_CAUSE_SIZE, "it looks like UTF-16; save it as UTF-8");
	else
		snprintf(cause, JSON_CAUSE_SIZE, "line %zu: %.*s", line,
			 error ? (int)strcspn(error, "\n") : 0, error ?: "");
	yajl_free_error(parser, (unsigned char *)error);
}

int json_parse(struct npamp_span text, const yajl_callbacks *callbacks, void *arg,
	       char cause[JSON_CAUSE_SIZE])
{
	yajl_handle parser = yajl_alloc(callbacks, NULL, arg);
	yajl_status status;
	size_t at;

	if (!parser)
		return -ENOMEM;
	text.ptr = text.ptr ?: "";
	status = yajl_parse(parser, (const unsigned char *)text.ptr, text.len);
	at = yajl_get_bytes_consumed(parser);
	if (status == yajl_status_ok)
		status = yajl_complete_parse(parser);
	if (status == yajl_status_error)
		explain(parser, text, at, cause);
	yajl_free(parser);

	if (status == yajl_status_ok)
		return 0;
	return status == yajl_status_error ? -EBADMSG : -ECANCELED;
}
