/* SPDX-License-Identifier: MIT */
/* The parts of npampctl call. */
#ifndef NPAMPCTL_CALL_H
#define NPAMPCTL_CALL_H

#include "common/watch.h"
#include "endpoint.h"

struct call {
	/* From the command line */
	const char *address;
	char **files;		/* those yet to be sent */
	int input;		/* with --lines */
	struct npamp_options options;
	struct npamp_message request;
	struct npamp_http http;
	struct npamp_field *headers;
	enum npamp_content content;
	__u64 timeout_ms, wait_ms;
	bool session, lines, verbose;

	struct watch watch;
	struct event *input_ready, *interrupt, *timeout;
	struct buffer buffer;	/* read from @input, and not yet sent */
	__u64 deadline;		/* by now_ms(), or 0 */
	__s64 exchange;		/* the one whose outcome is awaited, or 0 */
	int status, redirects;
	bool input_ended;
	bool sending;		/* more of the session is to come */
	bool redirected;	/* the request is sent again when this response ends */
	bool mid_line;		/* the output does not end with a newline */
};

/* Makes the next file, or standard input, the body of @msg. */
void call_read_file(struct call *call, struct npamp_message *msg);
/* Connects, sends call->request and what follows it, and returns the exit status. */
int call_run(struct call *call);

#endif
