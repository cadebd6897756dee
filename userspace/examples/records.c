// SPDX-License-Identifier: MIT
/*
 * Record mode with no library.  A producer sends the events 1, 3, 2 and 4 to
 * another process.  The kernel refuses the one that is out of order.
 */
#include <err.h>
#include <errno.h>
#include <linux/npamp.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static void configure(int fd)
{
	struct npamp_protocol nlip = { .name = "nlip" };

	if (setsockopt(fd, SOL_NPAMP, NPAMP_PROTOCOL, &nlip, sizeof(nlip)) ||
	    setsockopt(fd, SOL_NPAMP, NPAMP_RECORD_MODE, &(int){ 1 }, sizeof(int)))
		err(1, "setsockopt");
}

static ssize_t send_header(int fd, struct npamp_record rec)
{
	rec.len = sizeof(rec);
	rec.header_len = sizeof(rec);
	return send(fd, &rec, sizeof(rec), 0);
}

static void produce(int fd)
{
	static const int ids[] = { 1, 3, 2, 4 };
	struct npamp_record in[16], out = { .kind = NPAMP_EVENT };

	if (recv(fd, in, sizeof(in), 0) <= 0)
		err(1, "recv");
	out.handle = in->handle;
	for (int i = 0; i < 4; i++) {
		out.event_id = ids[i];
		if (send_header(fd, out) < 0)
			warnx("producer: event %d refused with %s", ids[i], strerrorname_np(errno));
	}
	send_header(fd, (struct npamp_record){ .kind = NPAMP_END, .handle = in->handle });
}

/* One recv() returns as many records as fit. */
static void consume(int fd)
{
	struct npamp_record in[64], *rec;
	ssize_t len;

	send_header(fd, (struct npamp_record){
		.kind = NPAMP_REQUEST, .label = NPAMP_EFFECT_NON_IDEMPOTENT_WRITE
	});
	while ((len = recv(fd, in, sizeof(in), 0)) > 0) {
		for (ssize_t at = 0; at < len; at += NPAMP_ALIGN(rec->len)) {
			rec = (struct npamp_record *)((char *)in + at);
			if (rec->kind == NPAMP_EVENT)
				printf("consumer: event %llu\n", rec->event_id);
		}
	}
}

int main(void)
{
	int fds[2];
	pid_t child;

	if (socketpair(AF_NPAMP, SOCK_SEQPACKET, 0, fds))
		err(1, "socketpair");
	configure(fds[0]);
	configure(fds[1]);
	child = fork();
	if (child < 0)
		err(1, "fork");
	close(fds[!child]);
	if (child)
		consume(fds[1]);
	else
		produce(fds[0]);
	return 0;
}
