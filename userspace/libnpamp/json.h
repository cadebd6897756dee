/* SPDX-License-Identifier: MIT */
/* Reading JSON with yyjson, within the library's limits. */
#ifndef NPAMP_JSON_H
#define NPAMP_JSON_H

#include <yyjson.h>

#include "../common/compiler.h"
#include "span.h"

#define JSON_MAX_DEPTH	256

/**
 * struct json - one document, which takes at most 13 times the length of its text
 * @root: its value.  Numbers are raw tokens, and a lone surrogate reads as U+FFFD.
 * @text: what it was read from, without a byte order mark
 * @doc: private, like the rest
 * @copy: of @text, in which yyjson undoes the escapes
 * @allocated: some of its memory has come from malloc()
 * @used: of @small, which spares a small document any allocation
 */
struct json {
	yyjson_val *root;
	struct npamp_span text;
	yyjson_doc *doc;
	char *copy;
	bool allocated;
	size_t used;
	max_align_t small[8192 / sizeof(max_align_t)];
};

/*
 * Reads one whole document, which must then be released.  Fails with -ENOMEM, or
 * with -EBADMSG and a text that begins with @what, such as "the message".  If @error
 * is not 0, the failure is that transport error.
 */
int json_read(struct json *json, struct npamp_span text, const char *what,
	      enum npamp_error error, struct npamp_failure *why);
void json_release(struct json *json);

/* The text of a key, until json_release().  A key is always a string, so this checks nothing. */
static inline struct npamp_span json_key(yyjson_val *key)
{
	return span_of(unsafe_yyjson_get_str(key), unsafe_yyjson_get_len(key));
}

/* The same for a value; empty unless it is a string. */
static inline struct npamp_span json_text(yyjson_val *value)
{
	return yyjson_is_str(value) ? json_key(value) : span_of(NULL, 0);
}

/* The same octets in json->text, which outlive @json; ptr is NULL if they had escapes. */
struct npamp_span json_original(const struct json *json, struct npamp_span text);

/*
 * Finds a key that @object has twice; if @folded, as fold_compare() sees them.
 * Returns 1 with that key in @key, 0 if there is none, or -ENOMEM.
 */
int json_repeated_key(yyjson_val *object, bool folded, struct npamp_span *key);

/*
 * Orders two keys as a decoder that ignores case would see them.  Besides ASCII's
 * letters, Go folds U+017F and U+212A, Java U+0130 and U+0131, and C stops at a NUL.
 */
__noinline int fold_compare(struct npamp_span a, struct npamp_span b);

static inline bool word_is_plain(__u64 word)
{
	return word_is_ascii(word | (word - EACH_OCTET));
}

/* Whether @key is ASCII with no NUL, so that only its letter case can be folded. */
static inline bool key_is_plain(struct npamp_span key)
{
	return span_all(key, word_is_plain);
}

/* Whether fold_compare() finds them equal.  @known is plain. */
static inline bool fold_equal(struct npamp_span key, struct npamp_span known)
{
	return key_is_plain(key) ? span_same_letters(key, known) : !fold_compare(key, known);
}

/* Writes @text at @to as a JSON string, and returns the end. */
#define JSON_STRING_MAX(len)	(6 * (len) + 2)
char *json_put_string(char *to, struct npamp_span text);

#endif
