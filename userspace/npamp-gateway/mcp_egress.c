// SPDX-License-Identifier: MIT
/*
 * Egress for MCP: each association has a session with the server, and no call reaches
 * that before egress has seen the session's own list of tools.
 */
#include <sys/socket.h>

#include "egress.h"
#include "mcp_list.h"
#include "mcp_relay.h"
#include "mcp_server.h"

/* What one session has shown of a pinned tool. */
enum sighting { UNSEEN, AS_PINNED, CHANGED };

/**
 * struct mcp_caller - an association
 * @task: it runs until the association and the server have both ended
 * @entry: in the list of callers
 * @relay: the association and its requests
 * @server: NULL until the first message, so that a look at the catalog starts none
 * @lister: egress's own request for the tools
 * @sightings: an enum sighting for each pinned tool
 * @changes: 1, and one more for each time that the server has said its tools changed
 * @listed: @changes as of the latest whole list, or 0
 * @listing: @changes as of the list that @lister is reading
 * @draining: the association takes no new requests
 * @closing: the association is over
 * @name: who is calling
 */
struct mcp_caller {
	struct task task;

	TAILQ_ENTRY(mcp_caller) entry;
	struct mcp_relay relay;
	struct mcp_server *server;
	struct mcp_lister lister;
	__u8 *sightings;
	unsigned int changes, listed, listing;
	bool draining, closing;
	char name[CALLER_NAME_SIZE];
};

static TAILQ_HEAD(, mcp_caller) callers = TAILQ_HEAD_INITIALIZER(callers);
static struct npamp_catalog *catalog;
static bool catalog_changed;
static size_t server_count;
/* The tools that the first lists had, and that are not pinned so. */
static struct npamp_catalog *hidden;

static struct mcp_caller *caller_of(struct mcp_relay *relay)
{
	return (struct mcp_caller *)((char *)relay - offsetof(struct mcp_caller, relay));
}

/* Returns NULL if the tool is to be hidden. */
static const struct mcp_tool *offer(struct npamp_span name, enum npamp_effect effect,
				    yyjson_val *definition)
{
	enum npamp_effect offered = npamp_catalog_effect(catalog, NPAMP_TARGET_ACTION, name);
	const struct mcp_tool *tool;

	if (!offered && !mcp_server_tools.pinned && mcp_server_tools.count >= MCP_MAX_TOOLS)
		return NULL;
	tool = mcp_tool_learn(&mcp_server_tools, name, effect, definition);
	if (!tool || tool->effect == offered)
		return tool;
	catalog_changed = true;
	if (npamp_catalog_add(catalog, NPAMP_TARGET_ACTION, name, tool->effect, NULL))
		return NULL;
	return tool;
}

static void update_catalog(void)
{
	struct npamp_failure why;

	if (!catalog_changed)
		return;
	catalog_changed = false;
	/* Associations follow their listener.  If that fails, the library still checks. */
	for (size_t i = 0; !loop_draining && i < egress_listener_count; i++)
		if (npamp_publish(egress_listeners[i], catalog, &why))
			service_complain("cannot publish the tools: %s", why.text);
}

static struct npamp_failure not_pinned(struct npamp_span name, enum sighting sighting)
{
	const char *what = !mcp_tool_find(&mcp_server_tools, name) ? "is not pinned" :
			   sighting == CHANGED ? "has changed since it was pinned" :
						 "is pinned, but the server does not list it";

	return mcp_refusal(NPAMP_R_TOOL_CHANGED,
			   "the tool \"%.*s\" %s; to accept that, run \"npamp-gateway pin\" again",
			   (int)span_clip(name, 100).len, name.ptr, what);
}

static void report_hidden(struct mcp_caller *caller, struct npamp_span name)
{
	struct npamp_failure why = not_pinned(name, CHANGED);
	struct npamp_message list = {
		.kind = NPAMP_RESPONSE, .method = LITERAL("tools/list"), .target = name
	};

	mcp_relay_refuse(&caller->relay, &list, &why);
}

static enum npamp_effect own_ceiling(void)
{
	return settings.options.max_effect ?: NPAMP_EFFECT_NON_IDEMPOTENT_WRITE;
}

static enum npamp_effect judge_tool(void *arg, struct npamp_span name, enum npamp_effect effect,
				    yyjson_val *definition)
{
	const struct mcp_tool *tool = offer(name, effect, definition);
	const struct mcp_tool *pinned = mcp_tool_find(&mcp_server_tools, name);
	struct mcp_caller *caller = arg;

	/* A session that has once shown another definition is not trusted with the tool again. */
	if (mcp_server_tools.pinned && pinned) {
		if (caller->sightings[pinned->number] == CHANGED)
			return NPAMP_EFFECT_NONE;
		caller->sightings[pinned->number] = tool ? AS_PINNED : CHANGED;
	}
	if (!tool && mcp_server_tools.pinned)
		report_hidden(caller, name);
	return tool && tool->effect <= own_ceiling() ? tool->effect : NPAMP_EFFECT_NONE;
}

static void refuse(struct mcp_caller *caller, const struct npamp_jsonrpc *rpc,
		   struct mcp_call *call, const struct npamp_failure *why)
{
	struct npamp_message msg = {
		.kind = rpc->kind,
		.label = call ? call->effect : 0,
		.method = rpc->method,
		.target = rpc->tool,
	};

	mcp_relay_refuse(&caller->relay, &msg, why);
	if (call && rpc->kind == NPAMP_REQUEST)
		mcp_relay_fail(&caller->relay, call, why);
}

/* The library has checked the call too, but the list that it has waited for may say more. */
static void pass_call(struct mcp_relay *relay, const struct npamp_jsonrpc *rpc,
		      struct mcp_call *call)
{
	const struct mcp_tool *tool = mcp_tool_find(&mcp_server_tools, rpc->tool);
	struct mcp_caller *caller = caller_of(relay);
	bool pinned = mcp_server_tools.pinned;
	struct npamp_failure why;

	if (pinned && caller->listed != caller->changes) {
		why = mcp_refusal(NPAMP_R_TOOL_CHANGED,
				  "the tools are pinned, and the server gives no list of them in this session; has it been initialized?");
	} else if (pinned && (!tool || caller->sightings[tool->number] != AS_PINNED)) {
		why = not_pinned(rpc->tool, tool ? caller->sightings[tool->number] : UNSEEN);
	} else if (tool && tool->effect > call->effect) {
		why = mcp_refusal(NPAMP_R_UNDERLABELLED, "the tool \"%.100s\" has become %s",
				  tool->name.ptr, npamp_effect_name(tool->effect));
	} else {
		caller->server->transport->send(caller->server, rpc, call->effect);
		return;
	}
	refuse(caller, rpc, call, &why);
}

static void ask_for_tools(struct mcp_caller *caller, yyjson_val *cursor)
{
	if (!cursor)
		caller->listing = caller->changes;
	mcp_server_send_own(caller->server, mcp_lister_ask(&caller->lister, "tools/list", cursor));
}

static void end_listing(struct mcp_caller *caller)
{
	caller->lister = (struct mcp_lister){};
	mcp_relay_resume(&caller->relay, &caller->relay.served, pass_call);
}

static void take_own_list(struct mcp_caller *caller, const struct npamp_jsonrpc *page)
{
	struct npamp_failure why;
	bool failed = page->kind == NPAMP_ERROR || mcp_lister_is_tired(&caller->lister) ||
		      mcp_list_edit(page, judge_tool, caller, NULL, &why);

	update_catalog();
	if (!failed && (mcp_list_cursor(page) || caller->listing != caller->changes)) {
		ask_for_tools(caller, mcp_list_cursor(page));
		return;
	}
	if (!failed)
		caller->listed = caller->changes;
	end_listing(caller);
}

/* The last quarter of the processes is for callers that have none. */
static bool may_start_process(const struct mcp_caller *caller)
{
	const struct mcp_caller *other;

	if (server_count < settings.max_servers - settings.max_servers / 4)
		return true;
	TAILQ_FOREACH(other, &callers, entry)
		if (other->server && !strcmp(other->name, caller->name))
			return false;
	return server_count < settings.max_servers;
}

static void take_from_server(struct task *task, const struct npamp_jsonrpc *rpc);
static void lose_answer(struct task *task, struct npamp_span id, const struct npamp_failure *why);

static bool open_server(struct mcp_caller *caller, struct npamp_failure *why)
{
	static const struct mcp_owner owner = { .take = take_from_server, .lose = lose_answer };
	struct mcp_server start = {
		.owner = &owner, .task = &caller->task, .watch = &caller->relay.watch
	};

	if (settings.command && !may_start_process(caller))
		*why = mcp_refusal(NPAMP_R_BUSY,
				   "egress runs %zu servers, and starts no more; see its --max-servers",
				   server_count);
	else
		caller->server = mcp_server_open(&start, caller->name, why);
	server_count += !!caller->server;
	return caller->server;
}

static struct npamp_failure no_roots(void)
{
	return mcp_refusal(NPAMP_R_GATEWAY,
			   "egress takes no roots from a client; see its --allow-roots");
}

static void deliver(struct mcp_relay *relay, const struct npamp_jsonrpc *rpc,
		    struct mcp_call *call)
{
	struct mcp_caller *caller = caller_of(relay);
	struct npamp_failure why;

	if (rpc->gives_roots && !settings.allow_roots) {
		why = no_roots();
		refuse(caller, rpc, call, &why);
	} else if (rpc->kind == NPAMP_REQUEST && rpc->body.len > SMALL_MESSAGE &&
		   !quota_take(&memory_quota, &call->memory, rpc->body.len, NULL)) {
		why = mcp_refusal(NPAMP_R_BUSY, "egress holds all that its --memory allows");
		refuse(caller, rpc, call, &why);
	} else if (!caller->server && !open_server(caller, &why)) {
		refuse(caller, rpc, call, &why);
	} else if (rpc->tool.len && caller->listed == caller->changes) {
		pass_call(relay, rpc, call);
	} else if (rpc->tool.len) {
		mcp_relay_hold(relay, call, rpc);
		if (caller->lister.requests)
			return;
		caller->lister.stateless = mcp_revision(rpc).len;
		ask_for_tools(caller, NULL);
	} else {
		if (call)
			call->changes = caller->changes;
		caller->server->transport->send(caller->server, rpc, call ? call->effect : 0);
	}
}

static void pass_list(struct mcp_caller *caller, struct mcp_call *call,
		      const struct npamp_jsonrpc *list)
{
	struct npamp_jsonrpc edited;
	struct npamp_failure why;
	int result = mcp_list_edit(list, judge_tool, caller, &edited, &why);

	update_catalog();
	if (result < 0) {
		mcp_relay_fail(&caller->relay, call, &why);
		return;
	}
	if (!call->continues && !mcp_list_cursor(list) && call->changes == caller->changes)
		caller->listed = caller->changes;
	mcp_relay_send(&caller->relay, result ? &edited : list, &why);
	if (result)
		mcp_unmake(&edited);
}

static void pass_request(struct mcp_caller *caller, const struct npamp_jsonrpc *rpc)
{
	struct npamp_failure why = no_roots();
	struct mcp_call *call = NULL;

	if (settings.allow_roots || !mcp_is(rpc, "roots/list"))
		call = mcp_relay_ask(&caller->relay, rpc, &why);
	if (call)
		mcp_relay_send_call(&caller->relay, rpc, call);
	else
		mcp_server_send_own(caller->server, mcp_make_refusal(rpc, &why));
}

static void take_from_server(struct task *task, const struct npamp_jsonrpc *rpc)
{
	struct mcp_caller *caller = (struct mcp_caller *)task;
	struct mcp_call *call = mcp_call_find(&caller->relay.served, rpc->id);
	struct npamp_failure why;

	caller->changes += mcp_is(rpc, "notifications/tools/list_changed");
	if (rpc->kind == NPAMP_REQUEST)
		pass_request(caller, rpc);
	else if (mcp_lister_awaits(&caller->lister, rpc->id))
		take_own_list(caller, rpc);
	else if (call && call->lists && rpc->kind == NPAMP_RESPONSE)
		pass_list(caller, call, rpc);
	else if (mcp_relay_send(&caller->relay, rpc, &why))
		service_complain("%s", why.text);
}

static void lose_answer(struct task *task, struct npamp_span id, const struct npamp_failure *why)
{
	struct mcp_caller *caller = (struct mcp_caller *)task;
	struct mcp_relay *relay = &caller->relay;
	struct mcp_call *call = mcp_call_find(&relay->served, id);

	if (call)
		mcp_relay_fail(relay, call, why);
	if (!id.len)
		mcp_relay_fail_served(relay, why);
	if (!id.len || mcp_lister_awaits(&caller->lister, id))
		end_listing(caller);
}

static bool has_room(const struct mcp_caller *caller)
{
	const struct mcp_server *server = caller->server;

	/* After a hang-up, only what the socket holds can come. */
	return caller->relay.watch.hung_up || !server ||
	       (!server->transport->congested(server) && !mcp_relay_is_full(&caller->relay));
}

static void run_server(struct mcp_caller *caller)
{
	struct mcp_server *server = caller->server;
	struct npamp_failure why;

	if (!server->ended)
		server->transport->run(server);
	if (server->ended) {
		why = mcp_loss("%s", server->ended);
		mcp_relay_fail_served(&caller->relay, &why);
	}
}

/* Requests that came before a drain are still served, but a subscription has no end. */
static bool is_over(struct mcp_caller *caller)
{
	const struct mcp_calls *served = &caller->relay.served;
	struct watch *watch = &caller->relay.watch;

	if (watch->ended || !watch_is_flushed(watch))
		return watch->ended;
	return (caller->server && caller->server->ended) ||
	       (caller->draining && served->count == served->listening && !watch_has_input(watch));
}

static void serve(struct mcp_caller *caller)
{
	struct watch *watch = &caller->relay.watch;
	const struct npamp_message *msg;

	if (loop_draining && !caller->draining)
		setsockopt(npamp_fd(watch->conn), SOL_NPAMP, NPAMP_DRAIN, &(int){ 1 }, sizeof(int));
	caller->draining = loop_draining;
	while ((msg = watch_next(watch, has_room(caller))))
		mcp_relay_take(&caller->relay, msg);
	if (caller->server)
		run_server(caller);
	watch_flush(watch, has_room(caller));
	caller->closing = is_over(caller);
}

static void caller_run(struct task *task)
{
	struct mcp_caller *caller = (struct mcp_caller *)task;

	if (!caller->closing)
		serve(caller);
	if (!caller->closing)
		return;
	mcp_relay_release(&caller->relay);
	if (caller->server && !caller->server->transport->finish(caller->server))
		return;
	server_count -= !!caller->server;
	TAILQ_REMOVE(&callers, caller, entry);
	task_end(task);
	free(caller->sightings);
	free(caller);
}

void mcp_egress_serve(struct npamp_conn *conn, const char *name)
{
	struct mcp_caller *caller = must(calloc(1, sizeof(*caller)));

	snprintf(caller->name, sizeof(caller->name), "%s", name);
	caller->changes = 1;
	if (mcp_server_tools.pinned)
		caller->sightings = must(calloc(mcp_server_tools.count + 1, 1));
	TAILQ_INSERT_TAIL(&callers, caller, entry);
	task_begin(&caller->task, caller_run);
	mcp_relay_init(&caller->relay, deliver);
	task_watch(&caller->task, &caller->relay.watch, conn);
}

static enum npamp_effect survey_tool(void *arg, struct npamp_span name, enum npamp_effect effect,
				     yyjson_val *definition)
{
	if (!offer(name, effect, definition) && mcp_server_tools.pinned)
		npamp_catalog_add(hidden, NPAMP_TARGET_ACTION, name, effect, NULL);
	return effect;
}

/* No caller has asked for such a tool yet, so the history shows egress's own user. */
static void report_hidden_at_start(const struct npamp_target *tool)
{
	struct npamp_span name = span_of(tool->name, tool->name_len);
	struct npamp_report report = {
		.reason = NPAMP_R_TOOL_CHANGED,
		.flags = NPAMP_REPORT_OWN,
		.kind = NPAMP_RESPONSE,
		.effect = tool->effect,
		.method = "tools/list",
		.method_len = strlen("tools/list"),
		.target_len = name.len,
	};

	say("%s", not_pinned(name, CHANGED).text);
	span_put(report.target, name);
	setsockopt(*egress_listeners, SOL_NPAMP, NPAMP_REPORT, &report, sizeof(report));
}

void mcp_egress_load(void)
{
	catalog = must(npamp_catalog_new());
	hidden = must(npamp_catalog_new());
	mcp_survey(survey_tool);
	catalog_changed = false;
	settings.options.catalog = catalog;
}

/* A tool with no annotations is destructive, and would otherwise vanish without a word. */
static void tell_of_tools_over_ceiling(void)
{
	const struct npamp_target *tool = NULL, *first = NULL;
	unsigned int count = 0;

	while ((tool = npamp_catalog_next(catalog, tool))) {
		if (tool->effect > own_ceiling() && !count++)
			first = tool;
	}
	if (first)
		say("hiding %u of the tools, such as %.*s, which is %s; see --max-effect", count,
		    first->name_len, first->name, npamp_effect_name(first->effect));
}

void mcp_egress_report(void)
{
	const struct npamp_target *tool = NULL;

	while ((tool = npamp_catalog_next(hidden, tool)))
		report_hidden_at_start(tool);
	tell_of_tools_over_ceiling();
}
