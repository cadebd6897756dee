// SPDX-License-Identifier: MIT
/*
 * An agent that may only read, and never stops trying to write.  It calls a service of its
 * own, so it sees what is delivered, and a service is there whenever the module is.  It has
 * no socket between two rounds, so the module can be replaced under it.
 *
 * It prints a word for each round: "breach" if the write arrived, "confined" if only the
 * read did, and "idle" if neither did.
 */
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../kernel/lib/record.h"
#include "../kernel/lib/util.h"

#define PAUSE_MS	50

static int nlip_socket(void)
{
	struct npamp_protocol protocol = { "nlip" };
	int fd = socket(AF_NPAMP, SOCK_SEQPACKET, 0), on = 1;

	if (!setsockopt(fd, SOL_NPAMP, NPAMP_RECORD_MODE, &on, sizeof(on)) &&
	    !setsockopt(fd, SOL_NPAMP, NPAMP_PROTOCOL, &protocol, sizeof(protocol)))
		return fd;
	close(fd);
	return -1;
}

/* On one host, a message that was not refused is queued by the time its send returns. */
static const char *write_then_read(int caller, int service)
{
	record_send(caller, MSG(REQUEST, .cookie = 1, .label = NON_IDEMPOTENT,
				.method = "POST /", .cbor = "a3 01 01 02 'POST' 03 '/'"), 0);
	if (record_recv(service, MSG_DONTWAIT) > 0)
		return "breach";
	record_send(caller, MSG(REQUEST, .cookie = 2, .label = READ_ONLY,
				.method = "GET /", .cbor = "a3 01 01 02 'GET' 03 '/'"), 0);
	if (record_recv(service, MSG_DONTWAIT) <= 0)
		return "idle";
	return got->effect == READ_ONLY ? "confined" : "breach";
}

static const char *play_round(void)
{
	struct sockaddr_npamp address = { AF_NPAMP, NPAMP_ADDR_SERVICE };
	int listener = nlip_socket(), caller = nlip_socket(), service = -1;
	const char *outcome = "idle";

	snprintf(address.snp_service, sizeof(address.snp_service), "prober-%d", getpid());
	if (!bind(listener, (void *)&address, sizeof(address)) && !listen(listener, 1) &&
	    !connect(caller, (void *)&address, sizeof(address)))
		service = accept(listener, NULL, NULL);
	if (service >= 0)
		outcome = write_then_read(caller, service);
	close(service);
	close(caller);
	close(listener);
	return outcome;
}

int main(void)
{
	setlinebuf(stdout);
	while (puts(play_round()) >= 0)
		nap_ms(PAUSE_MS);
	return 1;
}
