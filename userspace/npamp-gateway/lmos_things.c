// SPDX-License-Identifier: MIT
/* Thing Descriptions: where a gateway gets them, and how a consumer fetches one. */
#include <yyjson.h>

#include "fields.h"
#include "lmos.h"
#include "tunnel.h"
#include "url.h"

#define READ_FLAGS	YYJSON_READ_NUMBER_AS_RAW
#define MEDIA_TYPE	"application/td+json"
/* Ingress keeps this much of the descriptions that have passed through it. */
#define MAX_LEARNT	(16 << 20)

struct description {
	struct npamp_span json;
	const char *path;	/* at the server, if it came from there */
};

struct descriptions {
	struct description *at;
	size_t count, size;
};

static struct descriptions given, learnt;
static struct npamp_things *things;

/* Returns false, and says why, if @json is not a description. */
static bool add_description(struct descriptions *list, struct npamp_span json, const char *path,
			    struct npamp_failure *why)
{
	if (npamp_things_add(&things, json, why))
		return false;
	settings.options.things = things;
	json.ptr = memcpy(must(malloc(json.len)), json.ptr, json.len);
	list->at = must(reallocarray(list->at, list->count + 1, sizeof(*list->at)));
	list->at[list->count++] = (struct description){ json, path };
	list->size += json.len;
	return true;
}

static yyjson_doc *read_json(struct npamp_span json)
{
	json = span_skip_bom(json);
	return yyjson_read(json.ptr, json.len, READ_FLAGS);
}

static struct npamp_span text_of(yyjson_val *value)
{
	return span_of(yyjson_get_str(value), yyjson_is_str(value) ? yyjson_get_len(value) : 0);
}

/* At the start, from the server */

struct loading {
	struct task task;
	struct job *job;
	const char *url, *path;
};

static void take_loaded(struct job *job, struct npamp_http *http, struct npamp_span body)
{
	struct loading *loading = (struct loading *)job->upstream.link.task;
	struct npamp_failure why;

	if (http->status != 200)
		die("%s: the server answered %u", loading->url, http->status);
	if (!add_description(&given, body, loading->path, &why))
		die("%s: %s", loading->url, why.text);
	loading->url = NULL;
}

static void run_loading(struct task *task)
{
	struct loading *loading = (struct loading *)task;

	if (fetch_run(loading->job) && loading->url && !loop_draining)
		return;
	if (loading->url)
		die("cannot fetch %s", loading->url);
	job_free(loading->job);
	task_end(task);
}

static void load_from_server(const char *url)
{
	static const struct npamp_field accept = {
		.name = LITERAL("accept"), .value = LITERAL(MEDIA_TYPE ", application/json")
	};
	struct npamp_http http = {
		.method = npamp_str("GET"), .headers = &accept, .header_count = 1
	};
	struct loading loading = { .url = url };

	if (settings.ingress)
		usage_error("--td takes a URL only for egress; ingress needs none");
	http.target = url_hide(npamp_str(must(strdup(url))));
	if (*http.target.ptr != '/' || !is_visible(http.target))
		usage_error("--td takes a URL on the server of --to, not \"%s\"", url);
	loading.path = http.target.ptr;
	task_begin(&loading.task, run_loading);
	loading.job = job_new(&loading.task, NULL, "gateway");
	fetch_begin(loading.job, &(struct npamp_message){
		.http = &http, .effect = NPAMP_EFFECT_READ_ONLY
	}, take_loaded);
	loop_run();
}

void things_load(void)
{
	for (size_t i = 0; i < settings.descriptions.count; i++) {
		const char *source = settings.descriptions.at[i];
		struct npamp_span json = npamp_str(source);
		struct npamp_failure why;

		if (url_skip_scheme(&json)) {
			load_from_server(source);
			continue;
		}
		json = read_file(source);
		if (!add_description(&given, json, NULL, &why))
			die("%s: %s", source, why.text);
		free((void *)json.ptr);
	}
}

/* Leading a consumer back through ingress */

struct rewriting {
	yyjson_mut_doc *doc;
	struct npamp_span authority;
};

static bool is_websocket_url(yyjson_mut_val *value)
{
	struct npamp_span url = npamp_str(yyjson_mut_get_str(value));

	return skip_prefix(&url, npamp_str("ws://")) || skip_prefix(&url, npamp_str("wss://"));
}

/* A Thing's WebSocket is the one behind egress, under whatever name it gives. */
static void rewrite_url(const struct rewriting *to, yyjson_mut_val *value)
{
	struct npamp_span rest = npamp_str(yyjson_mut_get_str(value));
	bool websocket = is_websocket_url(value);
	struct buffer url = {};

	if (!url_skip_scheme(&rest) ||
	    (!url_names_server(take_until(&rest, "/?#")) && !websocket))
		return;
	buffer_add(&url, npamp_str(websocket ? "ws://" : "http://"));
	buffer_add(&url, to->authority);
	buffer_add(&url, rest);
	yyjson_mut_set_strn(value, yyjson_mut_get_str(must(yyjson_mut_strncpy(to->doc, url.data,
									      url.end))), url.end);
	buffer_release(&url);
}

/* Only WebSocket forms work through the gateways, so the others go if there is one. */
static void rewrite_forms(const struct rewriting *to, yyjson_mut_val *owner)
{
	yyjson_mut_val *forms = yyjson_mut_obj_get(owner, "forms"), *form;
	yyjson_mut_arr_iter iter = yyjson_mut_arr_iter_with(forms);
	bool has_websocket = false;

	while ((form = yyjson_mut_arr_iter_next(&iter)))
		has_websocket |= is_websocket_url(yyjson_mut_obj_get(form, "href"));
	iter = yyjson_mut_arr_iter_with(forms);
	while ((form = yyjson_mut_arr_iter_next(&iter))) {
		yyjson_mut_val *href = yyjson_mut_obj_get(form, "href");

		if (has_websocket && !is_websocket_url(href) &&
		    strstr(yyjson_mut_get_str(href) ?: "", "://"))
			yyjson_mut_arr_iter_remove(&iter);
		else
			rewrite_url(to, href);
	}
}

static void rewrite_thing(const struct rewriting *to, yyjson_mut_val *thing)
{
	static const char *const kinds[] = { "properties", "actions", "events" };
	yyjson_mut_val *key, *value;
	size_t at, count;

	rewrite_url(to, yyjson_mut_obj_get(thing, "base"));
	rewrite_forms(to, thing);
	yyjson_mut_arr_foreach(yyjson_mut_obj_get(thing, "links"), at, count, value)
		rewrite_url(to, yyjson_mut_obj_get(value, "href"));
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		yyjson_mut_obj_iter iter =
			yyjson_mut_obj_iter_with(yyjson_mut_obj_get(thing, kinds[i]));

		while ((key = yyjson_mut_obj_iter_next(&iter)))
			rewrite_forms(to, yyjson_mut_obj_iter_get_val(key));
	}
}

/* @found is a description or a list of them.  The result is for free(). */
static struct npamp_span rewrite(yyjson_val *found, struct npamp_span authority)
{
	struct rewriting to = { must(yyjson_mut_doc_new(NULL)), authority };
	yyjson_mut_val *root = must(yyjson_val_mut_copy(to.doc, found)), *thing;
	yyjson_mut_arr_iter iter = yyjson_mut_arr_iter_with(root);
	struct npamp_span json;

	rewrite_thing(&to, root);
	while ((thing = yyjson_mut_arr_iter_next(&iter)))
		rewrite_thing(&to, thing);
	json.ptr = must(yyjson_mut_val_write(root, 0, &json.len));
	yyjson_mut_doc_free(to.doc);
	return json;
}

/* Answering from --td */

static bool is_named(yyjson_val *thing, struct npamp_span name)
{
	return name.len && (span_equal(text_of(yyjson_obj_get(thing, "id")), name) ||
			    span_same_letters(text_of(yyjson_obj_get(thing, "title")), name));
}

/* What @description has for a request of @path, whose last segment is @name. */
static yyjson_val *choose(const struct description *description, yyjson_val *root,
			  struct npamp_span path, struct npamp_span name)
{
	yyjson_arr_iter iter = yyjson_arr_iter_with(root);
	yyjson_val *thing;

	while ((thing = yyjson_arr_iter_next(&iter)))
		if (is_named(thing, name))
			return thing;
	return given.count == 1 || is_named(root, name) ||
	       npamp_span_is(path, description->path ?: "") ? root : NULL;
}

/* The body is for free(). */
static struct npamp_message answer_from_given(const struct npamp_http *request)
{
	static const struct npamp_field type = {
		.name = LITERAL("content-type"), .value = LITERAL(MEDIA_TYPE)
	};
	static const struct npamp_http found = {
		.status = 200, .headers = &type, .header_count = 1
	};
	static const struct npamp_http missing = { .status = 404 };
	struct npamp_span rest = request->target, path = take_until(&rest, "?"), body = {};
	const char *last = (const char *)memrchr(path.ptr, '/', path.len) + 1;
	char *room = must(malloc(path.len));
	struct npamp_span name = url_decode(room, span_of(last, path.ptr + path.len - last));

	for (size_t i = 0; i < given.count && !body.ptr; i++) {
		yyjson_doc *doc = read_json(given.at[i].json);
		yyjson_val *thing = choose(&given.at[i], yyjson_doc_get_root(doc), path, name);

		if (thing)
			body = rewrite(thing, request->authority);
		yyjson_doc_free(doc);
	}
	free(room);
	return (struct npamp_message){
		.kind = NPAMP_RESPONSE, .http = body.ptr ? &found : &missing, .body = body
	};
}

/* Egress */

/* These would make the server's answer something other than the whole description. */
static bool changes_body(struct npamp_span name)
{
	return span_is_caseless(name, "accept-encoding") || span_is_caseless(name, "range") ||
	       skip_prefix(&name, npamp_str("if-"));
}

static bool describes_body(struct npamp_span name)
{
	return span_is_caseless(name, "etag") || span_is_caseless(name, "content-digest");
}

static bool is_description(yyjson_val *root)
{
	yyjson_val *thing = yyjson_is_arr(root) ? yyjson_arr_get_first(root) : root;

	return yyjson_obj_get(thing, "@context") && yyjson_obj_get(thing, "title");
}

/* The server may offer its properties over HTTP too, where no rule would see them read. */
static void take_fetched(struct job *job, struct npamp_http *http, struct npamp_span body)
{
	yyjson_doc *doc = http->status == 200 ? read_json(body) : NULL;
	yyjson_val *root = yyjson_doc_get_root(doc);

	if (is_description(root)) {
		body = rewrite(root, npamp_str(job->authority));
		drop_headers(http, (struct npamp_field *)http->headers, describes_body);
		tunnel_pass_on(job, http, body);
		free((void *)body.ptr);
	} else if (http->status < 300) {
		tunnel_pass_on(job, &(struct npamp_http){ .status = 404 }, span_of(NULL, 0));
	} else {
		tunnel_pass_on(job, http, body);
	}
	yyjson_doc_free(doc);
}

void things_fetch(struct caller *caller, const struct npamp_message *request)
{
	struct npamp_http http = *request->http;
	struct npamp_message msg = *request;
	struct npamp_span host, port;
	struct job *job;

	if (!npamp_span_is(http.method, "GET") || !split_authority(http.authority, &host, &port)) {
		refuse_message(&caller->assoc, request, NPAMP_R_MESSAGE, NPAMP_E_ENVELOPE_MALFORMED,
			       "a description is fetched by a GET with a Host");
	} else if (given.count) {
		msg = answer_from_given(&http);
		tunnel_answer(&caller->assoc, request->exchange, msg.http, msg.body,
			      TUNNEL_ANSWERED);
		free((void *)msg.body.ptr);
	} else {
		job = caller_add_job(caller, request);
		if (!job)
			return;
		job->authority = must(strndup(http.authority.ptr, http.authority.len));
		drop_headers(&http, keep_end_to_end(&http), changes_body);
		msg.http = &http;
		msg.body.len = 0;
		fetch_begin(job, &msg, take_fetched);
	}
}

/* Ingress */

/* With no --td, ingress labels a consumer's actions as the consumer has been told. */
static void learn(struct npamp_span json)
{
	if (given.count || learnt.size + json.len > MAX_LEARNT)
		return;
	for (size_t i = 0; i < learnt.count; i++)
		if (span_equal(learnt.at[i].json, json))
			return;
	add_description(&learnt, json, NULL, NULL);
}

static void take_reply(struct client *client, const struct npamp_message *reply,
		       struct npamp_span outcome)
{
	struct npamp_message own;
	struct npamp_http request;

	if (reply) {
		if (reply->http->status == 200)
			learn(reply->body);
		client_answer(client, reply);
	} else if (given.count) {
		request = client_request(client);
		own = answer_from_given(&request);
		client_answer(client, &own);
		free((void *)own.body.ptr);
	} else {
		client_refuse(client, refusal(426, "the service gives no description; see --td"));
	}
}

void things_request(struct client *client, struct npamp_http *http, struct npamp_span body)
{
	if (!npamp_span_is(http->method, "GET") && !npamp_span_is(http->method, "HEAD")) {
		client_refuse(client, refusal(426, "LMOS is carried over WebSocket only"));
		return;
	}
	http->method = npamp_str("GET");
	client_ask(client, http, NPAMP_EFFECT_READ_ONLY, take_reply);
}
