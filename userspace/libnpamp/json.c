// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "json.h"
#include "words.h"

#define SHOWN		12	/* octets of the text at a fault */
#define ESCAPE_LEN	6	/* of \uXXXX */
#define FEW_KEYS	8	/* up to which it is cheaper to compare each pair than to sort */
#define READ_FLAGS	(YYJSON_READ_INSITU | YYJSON_READ_NUMBER_AS_RAW)

static bool is_small(const struct json *json, const void *block)
{
	return (uintptr_t)block - (uintptr_t)json->small < sizeof(json->small);
}

static void *json_alloc(void *arg, size_t size)
{
	size_t units = size / sizeof(max_align_t) + 1;
	struct json *json = arg;

	if (units > ARRAY_SIZE(json->small) - json->used) {
		json->allocated = true;
		return malloc(size);
	}
	json->used += units;
	return &json->small[json->used - units];
}

static void *json_resize(void *json, void *block, size_t old_size, size_t size)
{
	void *moved;

	/* Only brackets that never close take more than this, which is room for any document. */
	if (size / 12 > ((struct json *)json)->text.len + 1024)
		return NULL;
	if (!is_small(json, block))
		return realloc(block, size);
	moved = json_alloc(json, size);
	return moved ? memcpy(moved, block, old_size) : NULL;
}

static void json_free(void *json, void *block)
{
	if (!is_small(json, block))
		free(block);
}

/* Whether a \u escape of a high surrogate, or with @low of a low one, begins at @at. */
static bool is_surrogate(const char *at, const char *end, bool low)
{
	return end - at >= ESCAPE_LEN && at[0] == '\\' && at[1] == 'u' && to_lower(at[2]) == 'd' &&
	       memchr(low ? "cdefCDEF" : "89abAB", at[3], low ? 8 : 6) &&
	       strspn(at + 4, "0123456789abcdefABCDEF") >= 2;
}

/*
 * JSON's grammar allows half a surrogate pair, and JavaScript writes one when it cuts
 * a text inside an emoji.  yyjson refuses it, so the private copy gets U+FFFD there.
 */
static __cold void replace_lone_surrogates(char *at, const char *end)
{
	while (at < end && (at = memchr(at, '\\', end - at))) {
		if (is_surrogate(at, end, false) && is_surrogate(at + ESCAPE_LEN, end, true))
			at += ESCAPE_LEN;
		else if (is_surrogate(at, end, false) || is_surrogate(at, end, true))
			memcpy(at + 2, "fffd", 4);
		at += 2;
	}
}

static void parse(struct json *json, bool lone_surrogates, yyjson_read_err *error)
{
	const yyjson_alc allocator = { json_alloc, json_resize, json_free, json };
	char *end = span_put(json->copy, json->text);

	memset(end, 0, YYJSON_PADDING_SIZE);
	if (lone_surrogates)
		replace_lone_surrogates(json->copy, end);
	json->doc = yyjson_read_opts(json->copy, json->text.len, READ_FLAGS, &allocator, error);
}

static bool nests_within(yyjson_val *container, int depth)
{
	yyjson_val *key, *value;
	size_t i, count;

	if (!depth)
		return false;
	yyjson_arr_foreach(container, i, count, value)
		if (yyjson_is_ctn(value) && !nests_within(value, depth - 1))
			return false;
	yyjson_obj_foreach(container, i, count, key, value)
		if (yyjson_is_ctn(value) && !nests_within(value, depth - 1))
			return false;
	return true;
}

static int fail_too_deep(const char *what, enum npamp_error error, struct npamp_failure *why)
{
	return fail_as(why, error, "%s's nesting is deeper than %d levels", what, JSON_MAX_DEPTH);
}

/* How many arrays and objects are open at the end of @text, which is good JSON so far. */
static long open_depth(struct npamp_span text)
{
	bool quoted = false;
	long depth = 0;

	for (size_t i = 0; i < text.len; i++) {
		char c = text.ptr[i];

		i += c == '\\';
		quoted ^= c == '"';
		depth += quoted ? 0 : (c == '[' || c == '{') - (c == ']' || c == '}');
	}
	return depth;
}

static __cold int explain(struct npamp_span text, const yyjson_read_err *fault, const char *what,
			  enum npamp_error error, struct npamp_failure *why)
{
	size_t at = fault->pos < text.len ? fault->pos : text.len;
	size_t line = 1, column = 1, shown = 0;

	if (open_depth(span_clip(text, at)) > JSON_MAX_DEPTH)
		return fail_too_deep(what, error, why);
	if (fault->code == YYJSON_READ_ERROR_MEMORY_ALLOCATION)
		return fail_memory(why);
	if (memchr(text.ptr, 0, span_clip(text, 4).len))
		return fail_as(why, error,
			       "%s is not valid JSON: it looks like UTF-16; save it as UTF-8",
			       what);
	for (size_t i = 0; i < at; i++) {
		line += text.ptr[i] == '\n';
		column = text.ptr[i] == '\n' ? 1 : column + 1;
	}
	while (shown < SHOWN && at + shown < text.len && (__u8)text.ptr[at + shown] >= ' ')
		shown++;
	return fail_as(why, error, "%s is not valid JSON: line %zu, column %zu, at \"%.*s\": %s",
		       what, line, column, (int)shown, text.ptr + at, fault->msg);
}

int json_read(struct json *json, struct npamp_span text, const char *what,
	      enum npamp_error error, struct npamp_failure *why)
{
	yyjson_read_err fault;
	int err = 0;

	json->text = span_skip_bom(text.len ? text : npamp_str(""));
	json->allocated = false;
	json->used = 0;
	json->copy = json_alloc(json, json->text.len + YYJSON_PADDING_SIZE);
	if (!json->copy)
		return fail_memory(why);
	parse(json, false, &fault);
	if (!json->doc && fault.code == YYJSON_READ_ERROR_INVALID_STRING)
		parse(json, true, &fault);
	json->root = yyjson_doc_get_root(json->doc);

	if (!json->doc)
		err = explain(json->text, &fault, what, error, why);
	else if (yyjson_doc_get_val_count(json->doc) > JSON_MAX_DEPTH &&
		 !nests_within(json->root, JSON_MAX_DEPTH))
		err = fail_too_deep(what, error, why);
	if (err)
		json_release(json);
	return err;
}

void json_release(struct json *json)
{
	if (!json->allocated)
		return;
	yyjson_doc_free(json->doc);
	json_free(json, json->copy);
}

/*
 * yyjson leaves the start of each string where it was, and undoing an escape shortens it.
 * So a string had none if the original has its closing quote at the same length.
 */
struct npamp_span json_original(const struct json *json, struct npamp_span text)
{
	const char *original;

	if (!text.len)
		return npamp_str("");
	original = json->text.ptr + (text.ptr - json->copy);
	if (original[text.len] != '"' || original[text.len - 1] == '\\')
		original = NULL;
	return span_of(original, text.len);
}

/* Takes the next character from @key, which is not empty. */
static __u8 fold_next(struct npamp_span *key)
{
	static const struct {
		struct npamp_span from;
		char to;
	} folds[] = {
		{ LITERAL("\u017f"), 's' }, { LITERAL("\u212a"), 'k' },
		{ LITERAL("\u0130"), 'i' }, { LITERAL("\u0131"), 'i' },
	};
	char c = to_lower(*key->ptr);
	size_t len = 1;

	for (size_t i = 0; (c & 0x80) && i < ARRAY_SIZE(folds); i++) {
		if (span_starts(*key, folds[i].from)) {
			c = folds[i].to;
			len = folds[i].from.len;
		}
	}
	*key = span_of(key->ptr + len, key->len - len);
	return c;
}

int fold_compare(struct npamp_span a, struct npamp_span b)
{
	for (;;) {
		__u8 left = a.len ? fold_next(&a) : 0, right = b.len ? fold_next(&b) : 0;

		if (left != right || !left)
			return left - right;
	}
}

static int compare_folded(const void *a, const void *b)
{
	return fold_compare(*(const struct npamp_span *)a, *(const struct npamp_span *)b);
}

static int compare_exact(const void *left, const void *right)
{
	const struct npamp_span *a = left, *b = right;

	if (a->len != b->len)
		return a->len < b->len ? -1 : 1;
	return memcmp(a->ptr, b->ptr, a->len);
}

/* Whether @object has few keys, which are plain and differ in more than letter case. */
static bool has_few_distinct_keys(yyjson_val *object)
{
	struct npamp_span keys[FEW_KEYS];
	yyjson_val *key, *value;
	size_t i, count;

	if (yyjson_obj_size(object) > FEW_KEYS)
		return false;
	yyjson_obj_foreach(object, i, count, key, value) {
		keys[i] = json_key(key);
		if (!key_is_plain(keys[i]))
			return false;
		for (size_t earlier = 0; earlier < i; earlier++)
			if (span_same_letters(keys[earlier], keys[i]))
				return false;
	}
	return true;
}

int json_repeated_key(yyjson_val *object, bool folded, struct npamp_span *repeated)
{
	int (*compare)(const void *, const void *) = folded ? compare_folded : compare_exact;
	size_t i, count = yyjson_obj_size(object);
	yyjson_val *key, *value;
	struct npamp_span *keys;

	if (count < 2 || has_few_distinct_keys(object))
		return 0;
	keys = calloc(count, sizeof(*keys));
	if (!keys)
		return -ENOMEM;
	yyjson_obj_foreach(object, i, count, key, value)
		keys[i] = json_key(key);
	qsort(keys, count, sizeof(*keys), compare);
	for (i = 1; i < count && compare(&keys[i - 1], &keys[i]);)
		i++;
	if (i < count)
		*repeated = keys[i];
	free(keys);
	return i < count;
}

static inline bool needs_no_escape(__u64 word)
{
	return !(word_has_under(word, ' ') | word_has(word, '"') | word_has(word, '\\'));
}

static __noinline char *put_escaped(char *to, struct npamp_span text)
{
	for (size_t at = 0; at < text.len; at++) {
		char c = text.ptr[at];

		if ((__u8)c < ' ') {
			to += sprintf(to, "\\u%04x", c);
			continue;
		}
		if (c == '"' || c == '\\')
			*to++ = '\\';
		*to++ = c;
	}
	return to;
}

char *json_put_string(char *to, struct npamp_span text)
{
	*to++ = '"';
	to = span_all(text, needs_no_escape) ? span_put(to, text) : put_escaped(to, text);
	*to++ = '"';
	return to;
}
