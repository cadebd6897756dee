// SPDX-License-Identifier: MIT
#include "common/text.h"
#include "json.h"

static yyjson_mut_doc *document;

yyjson_mut_doc *json_begin(void)
{
	yyjson_mut_doc_free(document);
	document = must(yyjson_mut_doc_new(NULL));
	return document;
}

yyjson_mut_val *json_string(const void *text, size_t len)
{
	yyjson_mut_val *value = must(yyjson_mut_strncpy(document, text, len));
	char *written = yyjson_mut_val_write(value, 0, NULL);

	/* yyjson checks a string's encoding only when it writes the string. */
	if (!written) {
		written = text_escape(text, len);
		value = must(yyjson_mut_strcpy(document, written));
	}
	free(written);
	return value;
}

void json_end(yyjson_mut_val *root)
{
	char *text = must(yyjson_mut_val_write(root, 0, NULL));

	puts(text);
	free(text);
}
