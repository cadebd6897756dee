// SPDX-License-Identifier: MIT
#include <errno.h>
#include <time.h>
#include <unistd.h>

#include "endpoint.h"

#define RETRY_MS	10

const struct npamp_mapping *find_mapping(const struct npamp_options *options)
{
	struct npamp_failure why;
	int class = npamp_carriage(options->protocol, &why);

	if (class < 0)
		die("%s: %s", options->protocol, why.text);
	if (class >= __NPAMP_CLASS_COUNT)
		die("%s: this npampctl is too old for the agreement's class", options->protocol);
	if (options->things && class != NPAMP_CLASS_LMOS)
		usage_error("--td is for LMOS");
	return npamp_mapping_of(class);
}

__u64 now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000ULL + now.tv_nsec / 1000000;
}

struct npamp_conn *connect_to(const char *address, const struct npamp_options *options,
			      __u64 wait_ms, __u64 timeout_ms, __u64 *deadline)
{
	__u64 start = now_ms(), last_absent = start;
	struct npamp_conn *conn = NULL;
	struct npamp_failure why;

	for (;;) {
		*deadline = timeout_ms ? last_absent + timeout_ms : 0;
		conn = conn ?: npamp_connect(address, options, &why);
		/* With nothing to send, this waits for a handshake with another host. */
		if (conn && !npamp_flush(conn, RETRY_MS, &why))
			return conn;

		if (why.sys_errno == ECONNREFUSED && now_ms() - start < wait_ms) {
			last_absent = now_ms();
			npamp_close(conn);
			conn = NULL;
		} else if (why.sys_errno != EAGAIN) {
			die("%s", why.text);
		} else if (*deadline && now_ms() >= *deadline) {
			die("NotDelivered: %s accepts no connection; check that it is working",
			    address);
		}
		if (!conn)
			usleep(RETRY_MS * 1000);
	}
}
