// SPDX-License-Identifier: MIT
/*
 * An NLIP client with plain sockets and no library.  It sends each message in
 * one session, and prints what comes back.
 *
 *	plain SERVICE MESSAGE...
 */
#include <err.h>
#include <linux/npamp.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

int main(int argc, char **argv)
{
	struct sockaddr_npamp addr = { .snp_family = AF_NPAMP, .snp_type = NPAMP_ADDR_SERVICE };
	struct npamp_protocol nlip = { .name = "nlip" };
	static char reply[NPAMP_MAX_FRAME];
	ssize_t len;
	int fd;

	if (argc < 3)
		errx(2, "usage: plain SERVICE MESSAGE...");
	snprintf(addr.snp_service, sizeof(addr.snp_service), "%s", argv[1]);

	fd = socket(AF_NPAMP, SOCK_SEQPACKET, 0);
	if (fd < 0 || setsockopt(fd, SOL_NPAMP, NPAMP_PROTOCOL, &nlip, sizeof(nlip)) ||
	    connect(fd, (struct sockaddr *)&addr, sizeof(addr)))
		err(1, "cannot connect");

	for (int i = 2; i < argc; i++)
		if (send(fd, argv[i], strlen(argv[i]), 0) < 0)
			err(1, "cannot send");
	shutdown(fd, SHUT_WR);

	/* 0 is a clean end.  A stream that was cut gives an errno. */
	while ((len = recv(fd, reply, sizeof(reply), 0)) > 0)
		printf("%.*s\n", (int)len, reply);
	if (len < 0)
		err(1, "the session failed");
	return 0;
}
