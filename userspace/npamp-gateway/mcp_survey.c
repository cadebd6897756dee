// SPDX-License-Identifier: MIT
/*
 * Egress's own sessions with the server, in which it learns the tools.  A server keeps
 * to the revision of its first request, and may list other tools in each.  So there is
 * one session for each revision, and one of them has to succeed.
 */
#include "mcp_list.h"
#include "mcp_server.h"

/* A server may have to be downloaded first. */
#define START_MS	300000
/* A server of the older revision may leave server/discover unanswered. */
#define PROBE_MS	3000

struct survey {
	struct task task;
	struct mcp_server *server;
	struct mcp_lister lister;
	mcp_judge_t *judge;
	__u64 began, patience_ms;
	bool over, succeeded;
	struct npamp_failure why;
};

static void ask(struct survey *survey, const char *method, yyjson_val *cursor)
{
	mcp_server_send_own(survey->server, mcp_lister_ask(&survey->lister, method, cursor));
}

static void end(struct survey *survey, const struct npamp_failure *why)
{
	if (survey->over)
		return;
	survey->over = true;
	survey->succeeded = !why;
	if (why)
		survey->why = *why;
}

static void take_greeting(struct survey *survey)
{
	static const char initialized[] = MCP_START "\"method\":\"notifications/initialized\"}";

	if (!survey->lister.stateless)
		mcp_server_send_own(survey->server, mcp_make(span_format("%s", initialized)));
	survey->patience_ms = START_MS;
	ask(survey, "tools/list", NULL);
}

static void take_page(struct survey *survey, const struct npamp_jsonrpc *page)
{
	struct npamp_failure why = mcp_loss("the server's list of tools has no end");

	if (mcp_list_edit(page, survey->judge, NULL, NULL, &why) ||
	    mcp_lister_is_tired(&survey->lister))
		end(survey, &why);
	else if (mcp_list_cursor(page))
		ask(survey, "tools/list", mcp_list_cursor(page));
	else
		end(survey, NULL);
}

static void answer_server(struct survey *survey, const struct npamp_jsonrpc *request)
{
	struct npamp_failure why = mcp_refusal(0, "npamp-gateway only asks for the tools");

	mcp_server_send_own(survey->server, mcp_make_error(request->id, MCP_REFUSED, &why));
}

static void survey_take(struct task *task, const struct npamp_jsonrpc *rpc)
{
	struct survey *survey = (struct survey *)task;
	bool greeted = survey->lister.requests > 1;
	struct npamp_failure why;

	if (rpc->kind == NPAMP_REQUEST)
		answer_server(survey, rpc);
	if (survey->over || !mcp_is_reply(rpc) || !mcp_lister_awaits(&survey->lister, rpc->id))
		return;
	why = mcp_loss("the server answered with error %d, \"%.160s\"", rpc->code,
		       mcp_error_text(rpc));
	/* A server of resources or prompts alone does not know tools/list. */
	if (rpc->kind == NPAMP_ERROR)
		end(survey, greeted && rpc->code == MCP_METHOD_NOT_FOUND ? NULL : &why);
	else if (greeted)
		take_page(survey, rpc);
	else
		take_greeting(survey);
}

static void survey_lose(struct task *task, struct npamp_span id, const struct npamp_failure *why)
{
	end((struct survey *)task, why);
}

static void survey_run(struct task *task)
{
	struct survey *survey = (struct survey *)task;
	struct mcp_server *server = survey->server;
	struct npamp_failure why;

	survey->began = survey->began ?: loop_now;
	if (!survey->over) {
		server->transport->run(server);
		why = mcp_loss("%s", server->ended ?: loop_draining ? "a signal has come" :
			       "the server has not answered in five minutes");
		if (server->ended || loop_draining ||
		    task_due(task, survey->began + survey->patience_ms))
			end(survey, &why);
	}
	if (survey->over && server->transport->finish(server))
		task_end(task);
}

static void run_session(struct survey *survey, const char *greeting, __u64 patience_ms)
{
	static const struct mcp_owner owner = { .take = survey_take, .lose = survey_lose };
	struct mcp_server start = { .owner = &owner, .task = &survey->task };

	task_begin(&survey->task, survey_run);
	survey->server = mcp_server_open(&start, "gateway", &survey->why);
	if (!survey->server)
		die("%s: %s", *settings.command, survey->why.text);
	survey->patience_ms = patience_ms;
	ask(survey, greeting, NULL);
	loop_run();
}

void mcp_survey(mcp_judge_t *judge)
{
	struct survey older = { .judge = judge }, newer = older;

	run_session(&older, "initialize", START_MS);
	newer.lister.stateless = true;
	if (!loop_draining)
		run_session(&newer, "server/discover",
			    older.succeeded ? PROBE_MS + 2 * (loop_now - older.began) : START_MS);
	if (loop_draining)
		die("stopped before the server's tools were known");
	if (!older.succeeded && !newer.succeeded)
		die("cannot learn the server's tools: %s", older.why.text);
}
