// SPDX-License-Identifier: MIT
/* The 32-bit client of io_test.c.  Usage: caller32 SERVICE */
#include <assert.h>
#include <linux/sockios.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "lib/record.h"
#include "lib/util.h"

#define COOKIE	0x0123456789abcdef

static_assert(sizeof(long) == 4, "built for 32 bits");
static_assert(sizeof(struct npamp_record) == 64, "as for 64 bits");
static_assert(__alignof__(struct npamp_record) == 8, "as for 64 bits");
static_assert(sizeof(struct sockaddr_npamp) == 76, "as for 64 bits");

static bool connected(int fd, const char *name)
{
	struct sockaddr_npamp address = { AF_NPAMP, NPAMP_ADDR_SERVICE };
	struct npamp_protocol protocol = { "stream" };
	int on = 1;

	snprintf(address.snp_service, sizeof(address.snp_service), "%s", name);
	return (!setsockopt(fd, SOL_NPAMP, NPAMP_PROTOCOL, &protocol, sizeof(protocol)) &&
		!setsockopt(fd, SOL_NPAMP, NPAMP_RECORD_MODE, &on, sizeof(on)) &&
		!connect(fd, (void *)&address, sizeof(address))) ||
	       complain("cannot connect: %m");
}

/* sendmsg() and recvmsg() are the calls that the kernel marks as compat. */
static bool exchanged(int fd)
{
	struct npamp_record buffer[4];
	struct iovec iov = { buffer };
	struct msghdr msg = { .msg_iov = &iov, .msg_iovlen = 1 };
	int waiting = 0;

	iov.iov_len = record_build(buffer, MSG(REQUEST, .cookie = COOKIE, .label = READ_ONLY,
					       .timeout_ns = HOUR, .data = "from 32"));
	if (sendmsg(fd, &msg, 0) != iov.iov_len || record_recv(fd, 0) <= 0 ||
	    record_recv(fd, MSG_PEEK) <= 0 || ioctl(fd, SIOCINQ, &waiting))
		return complain("a call failed: %m");
	iov.iov_len = sizeof(buffer);
	return recvmsg(fd, &msg, 0) == waiting &&
	       record_is(buffer, MSG(END, .cookie = COOKIE, .event_id = 1ULL << 40,
				     .data = "from 64"));
}

int main(int argc, char **argv)
{
	int fd = socket(AF_NPAMP, SOCK_SEQPACKET, 0);

	return !(argc == 2 && connected(fd, argv[1]) && exchanged(fd) &&
		 refusal_is(fd, record_send(fd, MSG(EVENT, .cookie = COOKIE), 0),
			    NPAMP_R_NO_EXCHANGE));
}
