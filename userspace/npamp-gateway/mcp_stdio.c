// SPDX-License-Identifier: MIT
/* Ingress on standard input and output: to an MCP client, it is the server's command. */
#include <fcntl.h>
#include <unistd.h>

#include "mcp_pipes.h"
#include "mcp_session.h"

/* A pipe has no event for the end of its reader, so after the end of input it is polled. */
#define READER_CHECK_MS	200

static struct mcp_session session;
static struct pipes pipes;
static __u64 input_ended_at;
static int input_flags, output_flags;

static void put(struct mcp_session *to, const struct npamp_jsonrpc *rpc, struct mcp_call *call)
{
	pipes_put(&pipes, rpc->body);
}

static void refuse(const struct npamp_jsonrpc *input, const struct npamp_failure *why)
{
	struct npamp_jsonrpc error = mcp_make_refusal(input, why);

	pipes_put(&pipes, error.body);
	mcp_unmake(&error);
}

static void take_line(struct npamp_span line)
{
	struct npamp_failure why;
	struct npamp_jsonrpc rpc;
	bool malformed = mcp_parse(&rpc, line, &why);

	if (!malformed && mcp_session_send(&session, &rpc, &why)) {
		npamp_jsonrpc_release(&rpc);
		return;
	}
	if (malformed)
		mcp_session_drop(&session, &rpc, &why);
	/* JSON-RPC has no answer to a notification or a reply that is well formed. */
	if (malformed || rpc.kind == NPAMP_REQUEST)
		refuse(&rpc, &why);
	else
		service_complain("%s", why.text);
	npamp_jsonrpc_release(&rpc);
}

static bool may_read(void)
{
	return mcp_session_has_room(&session) && !pipes_congested(&pipes) && !loop_draining &&
	       !session.relay.watch.ended;
}

static void read_client(void)
{
	struct npamp_failure why;
	struct npamp_span line;
	int got;

	while (may_read() && (got = pipes_next(&pipes, &line))) {
		if (got > 0) {
			take_line(line);
			continue;
		}
		why = mcp_refusal(NPAMP_R_MESSAGE, "the line is over 16 MiB less 1 KiB");
		refuse(&(struct npamp_jsonrpc){}, &why);
	}
}

/* A client that has only stopped writing still gets its answers, for a while. */
static bool is_over(void)
{
	const struct mcp_relay *relay = &session.relay;
	struct pollfd reader = { .fd = STDOUT_FILENO };
	struct npamp_failure why;

	if (pipes.out.ended || (relay->watch.ended && pipes_are_flushed(&pipes)))
		return true;
	if (!pipes_are_read(&pipes) && !loop_draining)
		return false;
	if (relay->served.count) {
		why = mcp_loss("the client has stopped sending");
		mcp_relay_fail_served(&session.relay, &why);
		task_wake(&session.task);
	}
	if (relay->asked.count == relay->asked.listening && pipes_are_flushed(&pipes) &&
	    watch_is_flushed(&relay->watch))
		return true;
	/* Clients end a server by closing its input, and then by a signal. */
	if ((loop_draining && pipes_are_read(&pipes)) || poll(&reader, 1, 0) > 0)
		return true;
	input_ended_at = input_ended_at ?: loop_now;
	task_due(&session.task, loop_now + READER_CHECK_MS);
	if (task_due(&session.task, input_ended_at + settings.drain_ms))
		die("stopping with work still open; see --drain-timeout");
	return false;
}

static void stdio_run(struct task *task)
{
	struct watch *watch = &session.relay.watch;
	const struct npamp_message *msg;

	while ((msg = watch_next(watch, !pipes_congested(&pipes))))
		mcp_relay_take(&session.relay, msg);
	mcp_session_check_catalog(&session);
	read_client();
	watch_flush(watch, !pipes_congested(&pipes));
	pipes_flush(&pipes, may_read());
	if (!is_over())
		return;
	/* The session's state has gone with the server, and a client learns that by our exit. */
	if (watch->ended && !pipes_are_read(&pipes))
		die("%s has ended the session", settings.to);
	mcp_session_release(&session);
}

/* A shell that shares the descriptors expects them to block. */
static void restore_flags(void)
{
	fcntl(STDIN_FILENO, F_SETFL, input_flags);
	fcntl(STDOUT_FILENO, F_SETFL, output_flags);
}

void mcp_stdio_start(void)
{
	input_flags = fcntl(STDIN_FILENO, F_GETFL);
	output_flags = fcntl(STDOUT_FILENO, F_GETFL);
	if (input_flags < 0 || output_flags < 0)
		die("--stdio needs standard input and output");
	atexit(restore_flags);
	fcntl(STDIN_FILENO, F_SETFL, input_flags | O_NONBLOCK);
	fcntl(STDOUT_FILENO, F_SETFL, output_flags | O_NONBLOCK);
	mcp_session_init(&session, stdio_run, put);
	pipes_open(&pipes, &session.task, STDIN_FILENO, STDOUT_FILENO);
}
