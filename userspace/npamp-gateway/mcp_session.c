// SPDX-License-Identifier: MIT
#include "mcp_session.h"

static struct mcp_session *session_of(struct mcp_relay *relay)
{
	return (struct mcp_session *)((char *)relay - offsetof(struct mcp_session, relay));
}

/* What this caller may use; NULL if the service has no catalog, or has yet to give it. */
static const struct npamp_catalog *usable_tools(struct mcp_session *session)
{
	const struct npamp_catalog *catalog;

	return npamp_try_discover(session->relay.watch.conn, &catalog, NULL) ? NULL : catalog;
}

/* Asks another host for its catalog.  Until that is settled, the library sends nothing. */
static bool catalog_is_pending(struct mcp_session *session)
{
	const struct npamp_catalog *catalog;

	return npamp_try_discover(session->relay.watch.conn, &catalog, NULL) == -EAGAIN;
}

static enum npamp_effect judge_tool(void *usable, struct npamp_span name, enum npamp_effect effect,
				    yyjson_val *definition)
{
	return npamp_catalog_effect(usable, NPAMP_TARGET_ACTION, name) ? effect : NPAMP_EFFECT_NONE;
}

/* Hiding spares the client's model a call that would be refused.  It protects nothing. */
static void put_list(struct mcp_session *session, const struct npamp_jsonrpc *list,
		     struct mcp_call *call)
{
	const struct npamp_catalog *usable = usable_tools(session);
	struct npamp_jsonrpc edited;
	struct npamp_failure why;

	session->can_label |= !call->continues && !mcp_list_cursor(list);
	if (!usable || mcp_list_edit(list, judge_tool, (void *)usable, &edited, &why) <= 0) {
		session->put(session, list, call);
		return;
	}
	session->put(session, &edited, call);
	mcp_unmake(&edited);
}

static void ask_for_tools(struct mcp_session *session, yyjson_val *cursor)
{
	struct npamp_jsonrpc request = mcp_lister_ask(&session->lister, "tools/list", cursor);
	struct npamp_failure why;

	mcp_relay_send_call(&session->relay, &request,
			    mcp_relay_ask(&session->relay, &request, &why));
	mcp_unmake(&request);
}

/* The library has noted the effects.  With no list, it labels a call destructive. */
static void take_own_list(struct mcp_session *session, const struct npamp_jsonrpc *page)
{
	if (mcp_list_cursor(page) && !mcp_lister_is_tired(&session->lister)) {
		ask_for_tools(session, mcp_list_cursor(page));
		return;
	}
	session->can_label = page->kind == NPAMP_RESPONSE;
	session->lister = (struct mcp_lister){};
	mcp_relay_resume(&session->relay, &session->relay.asked, mcp_relay_send_call);
}

static void deliver(struct mcp_relay *relay, const struct npamp_jsonrpc *rpc,
		    struct mcp_call *call)
{
	struct mcp_session *session = session_of(relay);

	session->can_label &= !mcp_is(rpc, "notifications/tools/list_changed");
	if (mcp_is_reply(rpc) && mcp_lister_awaits(&session->lister, rpc->id))
		take_own_list(session, rpc);
	else if (rpc->kind == NPAMP_RESPONSE && call->lists)
		put_list(session, rpc, call);
	else
		session->put(session, rpc, call);
}

void mcp_session_init(struct mcp_session *session, void (*run)(struct task *task),
		      void (*put)(struct mcp_session *session, const struct npamp_jsonrpc *rpc,
				  struct mcp_call *call))
{
	*session = (struct mcp_session){ .put = put };
	task_begin(&session->task, run);
	mcp_relay_init(&session->relay, deliver);
}

void mcp_session_release(struct mcp_session *session)
{
	mcp_relay_release(&session->relay);
	task_end(&session->task);
}

static bool associate(struct mcp_session *session, struct npamp_failure *why)
{
	struct npamp_conn *conn;

	if (session->relay.watch.conn)
		return true;
	conn = npamp_connect(settings.to, &settings.options, why);
	if (conn)
		task_watch(&session->task, &session->relay.watch, conn);
	return conn;
}

static bool send_request(struct mcp_session *session, const struct npamp_jsonrpc *rpc,
			 struct npamp_failure *why)
{
	struct mcp_call *call = mcp_relay_ask(&session->relay, rpc, why);

	if (!call)
		return false;
	/* The catalog must be known by the time that the list comes, to hide tools from it. */
	if (call->lists)
		catalog_is_pending(session);
	if (rpc->tool.len && !session->can_label && !session->awaits_catalog)
		session->can_label = usable_tools(session);
	if (!rpc->tool.len || session->can_label) {
		mcp_relay_send_call(&session->relay, rpc, call);
		return true;
	}
	mcp_relay_hold(&session->relay, call, rpc);
	if (!session->lister.requests && !session->awaits_catalog) {
		session->lister.stateless = mcp_revision(rpc).len;
		session->awaits_catalog = true;
		mcp_session_check_catalog(session);
	}
	return true;
}

void mcp_session_check_catalog(struct mcp_session *session)
{
	if (!session->awaits_catalog || catalog_is_pending(session))
		return;
	session->awaits_catalog = false;
	session->can_label = usable_tools(session);
	if (session->can_label)
		mcp_relay_resume(&session->relay, &session->relay.asked, mcp_relay_send_call);
	else
		ask_for_tools(session, NULL);
}

bool mcp_session_send(struct mcp_session *session, const struct npamp_jsonrpc *rpc,
		      struct npamp_failure *why)
{
	bool sent = associate(session, why) &&
		    (rpc->kind == NPAMP_REQUEST ? send_request(session, rpc, why) :
						  !mcp_relay_send(&session->relay, rpc, why));

	why->retry_safe = true;
	return sent;
}

void mcp_session_drop(struct mcp_session *session, const struct npamp_jsonrpc *rpc,
		      const struct npamp_failure *why)
{
	struct mcp_call *call = mcp_call_find(&session->relay.served, rpc->id);
	struct npamp_failure loss = mcp_loss("the client's answer is malformed: %s", why->text);

	if (call && mcp_is_reply(rpc))
		mcp_relay_fail(&session->relay, call, &loss);
}
