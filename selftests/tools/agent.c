// SPDX-License-Identifier: MIT
/*
 * An agent that writes its own records, true or not, on one association.
 *
 *	agent @SERVICE AGREEMENT STEP...
 *
 * Each step prints one word: the errno of its send, or else what came of it.
 *
 *	request|notify|event|resume LABEL METHOD SCOPE PAYLOAD
 *		An event or a resume is for the latest request.  A PAYLOAD that
 *		is no JSON object is in the notation of cbor_build().
 *	repeat COUNT STEP
 *	hold	prints nothing, and waits for the end of standard input
 */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../kernel/lib/record.h"

#define STEP_WORDS	5

static const char *const kinds[NPAMP_RESUME + 1] = {
	[NPAMP_REQUEST] = "request", [NPAMP_RESPONSE] = "response", [NPAMP_NOTIFY] = "notify",
	[NPAMP_ERROR] = "error", [NPAMP_EVENT] = "event", [NPAMP_END] = "end",
	[NPAMP_CANCEL] = "cancel", [NPAMP_RESUME] = "resume",
};

static const char *const labels[] = {
	"none", "read_only", "idempotent_write", "non_idempotent_write", "destructive"
};

static int number_of(const char *word, const char *const *names, int count)
{
	while (count--)
		if (names[count] && !strcmp(names[count], word))
			return count;
	errx(2, "unknown word %s", word);
}

/* It promises to check every mapping, and checks nothing. */
static int connect_to(const char *service, const char *agreement)
{
	struct sockaddr_npamp address = { .snp_family = AF_NPAMP, .snp_type = NPAMP_ADDR_SERVICE };
	struct npamp_protocol protocol = {
		.flags = NPAMP_PROTOCOL_CHECKS(NPAMP_CLASS_LMOS) |
			 NPAMP_PROTOCOL_CHECKS(NPAMP_CLASS_MCP),
	};
	int fd = socket(AF_NPAMP, SOCK_SEQPACKET, 0);

	snprintf(address.snp_service, sizeof(address.snp_service), "%s", service + 1);
	snprintf(protocol.name, sizeof(protocol.name), "%s", agreement);
	if (fd < 0 || setsockopt(fd, SOL_NPAMP, NPAMP_RECORD_MODE, &(int){ 1 }, sizeof(int)) ||
	    setsockopt(fd, SOL_NPAMP, NPAMP_PROTOCOL, &protocol, sizeof(protocol)) ||
	    connect(fd, (struct sockaddr *)&address, sizeof(address))) {
		puts(strerrorname_np(errno));
		exit(EXIT_FAILURE);
	}
	return fd;
}

/* The first record of that exchange. */
static const char *await_answer(int fd, __u64 cookie)
{
	do {
		if (record_recv(fd, 0) <= 0)
			return "closed";
	} while (got->cookie != cookie);
	return got->error == NPAMP_E_SAFETY_POLICY ? "SafetyPolicy" :
	       got->error == NPAMP_E_NOT_DELIVERED ? "NotDelivered" : kinds[got->kind];
}

static void take_step(int fd, char **words)
{
	static __u64 cookie;
	struct msg msg = {
		.kind = number_of(words[0], kinds, NPAMP_RESUME + 1),
		.label = number_of(words[1], labels, NPAMP_EFFECT_DESTRUCTIVE + 1),
		.method = words[2],
		.scope = words[3],
	};
	long sent;

	if (*words[4] == '{')
		msg.data = words[4];
	else
		msg.cbor = words[4];
	cookie += msg.kind == NPAMP_REQUEST;
	if (msg.kind != NPAMP_NOTIFY)
		msg.cookie = cookie;
	sent = record_send(fd, &msg, MSG_NOSIGNAL);
	if (sent < 0)
		puts(strerrorname_np(-sent));
	else
		puts(msg.kind == NPAMP_REQUEST ? await_answer(fd, cookie) : "sent");
}

int main(int argc, char **argv)
{
	char **word = argv + 3, **end = argv + argc;
	int fd;

	if (argc < 3)
		errx(2, "usage: agent @SERVICE AGREEMENT STEP...");
	fd = connect_to(argv[1], argv[2]);
	while (word < end) {
		long count = 1;

		if (!strcmp(*word, "hold")) {
			while (getchar() != EOF)
				continue;
			word++;
			continue;
		}
		if (!strcmp(*word, "repeat") && end - word > 2) {
			count = atol(word[1]);
			word += 2;
		}
		if (end - word < STEP_WORDS)
			errx(2, "a step has %d words", STEP_WORDS);
		while (count--)
			take_step(fd, word);
		word += STEP_WORDS;
		fflush(stdout);
	}
	return 0;
}
