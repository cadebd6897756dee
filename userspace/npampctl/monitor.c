// SPDX-License-Identifier: MIT
/* npampctl monitor: the kernel's events, one on each line. */
#include <errno.h>
#include <linux/sock_diag.h>
#include <netlink/genl/ctrl.h>
#include <poll.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "common/service.h"
#include "output.h"
#include "refusals.h"

#define RECEIVE_BUFFER	(1024 * 1024)
/* An audit takes a burst of some ten thousand calls without a loss. */
#define CALLS_BUFFER	(8 * 1024 * 1024)
#define STOP_SECONDS	2

/*
 * There are two counts of the events lost so far, and the greater is the truth.  Gaps in
 * the sequence show every loss, but only once another event follows.  The socket's count
 * of drops is there at once, but lacks the events for which the kernel had no memory.
 */
struct monitor {
	bool calls;
	bool counting;
	__u32 next;	/* the sequence number that is due, if counting */
	__u32 gaps;
	__u32 told;	/* the sum of the counts in the "lost" lines */
};

static sig_atomic_t stopping;

static void begin_event(const char *name, const char *const *columns)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	row_begin(name, columns);
	cell_time(now.tv_sec * 1000000000ULL + now.tv_nsec);
}

/* @total is one of the two counts, which wrap round. */
static void show_loss(struct monitor *monitor, __u32 total)
{
	static const char *const columns[] = { "time", "count", NULL };

	if ((__s32)(total - monitor->told) <= 0)
		return;
	begin_event("lost", columns);
	cell_number(total - monitor->told);
	row_end();
	monitor->told = total;
}

static __u32 count_drops(int fd)
{
	__u32 memory[SK_MEMINFO_VARS] = {};

	getsockopt(fd, SOL_SOCKET, SO_MEMINFO, memory, &(socklen_t){ sizeof(memory) });
	return memory[SK_MEMINFO_DROPS];
}

/* Every line of an audit has an outcome. */
static void show_refusal(struct nlmsghdr *event)
{
	static const char *const columns[] = { REFUSAL_COLUMNS, "outcome", NULL };

	row_begin("refused", columns);
	refusal_row(event, NULL);
	cell_text("refused");
}

static void show_call(struct nlmsghdr *event)
{
	static const char *const columns[] = {
		"time", "uid", "pid", "cgroup", "peer", "netns", "service", "kind", "protocol",
		"method", "target", "effect", "rule", "rule_text", "sandbox_rule", "outcome",
		"error", "reason", "duration_us", "request_bytes", "response_bytes",
		"unverified", NULL
	};
	struct nlattr *attrs[NPAMP_A_CALL_MAX + 1];
	unsigned int error, reason;

	netlink_parse(event, attrs);
	error = netlink_number(attrs[NPAMP_A_CALL_ERROR]);
	reason = netlink_number(attrs[NPAMP_A_CALL_REASON]);
	row_begin("call", columns);
	cell_time(netlink_number(attrs[NPAMP_A_CALL_TIME]));
	cell_attr_number(attrs[NPAMP_A_CALL_UID]);
	cell_attr_number(attrs[NPAMP_A_CALL_PID]);
	cell_attr_text(attrs[NPAMP_A_CALL_CGROUP]);
	cell_attr_text(attrs[NPAMP_A_CALL_PEER]);
	cell_attr_number(attrs[NPAMP_A_CALL_NETNS]);
	cell_attr_address(attrs[NPAMP_A_CALL_SERVICE]);
	cell_attr_kind(attrs[NPAMP_A_CALL_KIND]);
	cell_attr_text(attrs[NPAMP_A_CALL_PROTOCOL]);
	cell_attr_octets(attrs[NPAMP_A_CALL_METHOD]);
	cell_attr_octets(attrs[NPAMP_A_CALL_TARGET]);
	cell_attr_effect(attrs[NPAMP_A_CALL_EFFECT]);
	cell_rule(attrs[NPAMP_A_CALL_RULE]);
	cell_bool(is_sandbox_rule(attrs[NPAMP_A_CALL_RULE]));
	cell_text(outcome_name(netlink_number(attrs[NPAMP_A_CALL_OUTCOME])));
	cell_text(error ? npamp_error_name(error) : NULL);
	cell_text(reason ? npamp_reason_name(reason) : NULL);
	cell_number(netlink_number(attrs[NPAMP_A_CALL_DURATION_NS]) / 1000);
	cell_number(netlink_number(attrs[NPAMP_A_CALL_REQUEST_BYTES]));
	cell_number(netlink_number(attrs[NPAMP_A_CALL_RESPONSE_BYTES]));
	cell_bool(attrs[NPAMP_A_CALL_UNVERIFIED]);
}

static void show_socket(const char *name, struct nlmsghdr *event)
{
	static const char *const columns[] = {
		"time", "id", "uid", "pid", "local", "remote", "peer_id", "peer", "protocols", NULL
	};
	struct nlattr *attrs[NPAMP_A_SOCKET_MAX + 1];

	netlink_parse(event, attrs);
	begin_event(name, columns);
	cell_attr_number(attrs[NPAMP_A_SOCKET_ID]);
	cell_attr_number(attrs[NPAMP_A_SOCKET_UID]);
	cell_attr_number(attrs[NPAMP_A_SOCKET_PID]);
	cell_attr_address(attrs[NPAMP_A_SOCKET_LOCAL]);
	cell_attr_address(attrs[NPAMP_A_SOCKET_REMOTE]);
	cell_attr_number(attrs[NPAMP_A_SOCKET_PEER_ID]);
	cell_attr_text(attrs[NPAMP_A_SOCKET_PEER]);
	cell_attr_list(event, NPAMP_A_SOCKET_PROTOCOL);
}

static int show_event(struct nlmsghdr *event, void *arg)
{
	static const char *const time_only[] = { "time", NULL };
	int cmd = genlmsg_hdr(event)->cmd;
	struct monitor *monitor = arg;

	if (monitor->counting)
		monitor->gaps += event->nlmsg_seq - monitor->next;
	monitor->next = event->nlmsg_seq + 1;
	monitor->counting = true;
	show_loss(monitor, monitor->gaps);
	if (monitor->calls && cmd != NPAMP_CMD_REFUSED && cmd != NPAMP_CMD_CALL_DONE)
		return 0;

	switch (cmd) {
	case NPAMP_CMD_REFUSED:
		show_refusal(event);
		break;
	case NPAMP_CMD_CALL_DONE:
		show_call(event);
		break;
	case NPAMP_CMD_SOCKET_OPENED:
		show_socket("opened", event);
		break;
	case NPAMP_CMD_SOCKET_CLOSED:
		show_socket("closed", event);
		break;
	case NPAMP_CMD_CONFIG_CHANGED:
		begin_event("changed", time_only);
		break;
	default:
		return 0;
	}
	row_end();
	return 0;
}

/* Without this, a monitor would wait in silence after the module was reloaded. */
static void check_unloading(struct nlmsghdr *notice)
{
	struct nlattr *id = nlmsg_find_attr(notice, GENL_HDRLEN, CTRL_ATTR_FAMILY_ID);

	if (genlmsg_hdr(notice)->cmd == CTRL_CMD_DELFAMILY &&
	    (int)netlink_number(id) == kernel.family)
		die("the npamp module was unloaded");
}

/* Each datagram is one message. */
static void read_event(struct monitor *monitor, int fd)
{
	static union {
		struct nlmsghdr header;
		char room[16384];
	} event;
	struct sockaddr_nl from = {};
	socklen_t from_len = sizeof(from);
	ssize_t len = recvfrom(fd, &event, sizeof(event), MSG_DONTWAIT, (void *)&from, &from_len);

	if (len >= 0 && (from.nl_pid || !nlmsg_ok(&event.header, len)))
		return;
	if (len >= 0 && event.header.nlmsg_type == GENL_ID_CTRL) {
		check_unloading(&event.header);
	} else if (len >= 0) {
		show_event(&event.header, monitor);
	} else if (errno == EAGAIN) {
		show_loss(monitor, count_drops(fd));
		flush_output();
		if (stopping)
			exit(EXIT_SUCCESS);
		poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, -1);
	} else if (errno != ENOBUFS) {
		die("cannot read events: %m");
	}
}

/* The events that are queued are still printed, unless SIGALRM comes first. */
static void stop_soon(int number)
{
	stopping = true;
	alarm(STOP_SECONDS);
}

static int monitor_run(int argc, char **argv)
{
	static const struct option options[] = { { "calls", no_argument, NULL, 'c' }, {} };
	struct nl_msg *request = kernel_request(NPAMP_CMD_MONITOR_ATTACH, 0);
	struct monitor monitor = {};
	int size, notices, fd;

	while (next_option(argc, argv, options) != -1)
		monitor.calls = true;
	operands(argc, argv, 0, 0);
	if (monitor.calls)
		nla_put_flag(request, NPAMP_A_MONITOR_CALLS);
	if (netlink_open(&kernel))
		die("%s", kernel.error);
	fd = nl_socket_get_fd(kernel.sock);
	size = monitor.calls ? CALLS_BUFFER : RECEIVE_BUFFER;
	setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size));
	notices = genl_ctrl_resolve_grp(kernel.sock, "nlctrl", "notify");

	/* A signal then cuts no line, and loses none. */
	setlinebuf(stdout);
	signal(SIGTERM, stop_soon);
	kernel_talk(request, show_event, &monitor);
	nl_socket_add_membership(kernel.sock, notices);
	say("listening for events");
	service_notify();
	for (;;)
		read_event(&monitor, fd);
}

COMMAND(monitor) = {
	.name = "monitor",
	.summary = "print calls, refusals, connections and changes as they occur",
	.help =
	"Usage: npampctl monitor [--calls] [--json]\n"
	"\n"
	"Says \"listening for events\" on standard error, and then prints a line for\n"
	"each until it is stopped.  With --json each line is an object.\n"
	"\n"
	"  refused  as in \"npampctl refusals\"\n"
	"  opened   a socket is connected\n"
	"  closed   a connected socket is closed\n"
	"  changed  agreements, rules, reservations or peers have changed\n"
	"  lost     that many events came faster than they were read\n"
	"\n"
	"--calls makes an audit trail, of \"refused\", \"lost\" and:\n"
	"  call     a call has finished, with the outcome ok, error, failed or cancelled\n"
	"\n"
	"Examples:\n"
	"  npampctl monitor | grep ^refused\n"
	"  npampctl monitor --calls --json | jq 'select(.outcome != \"ok\")'\n",
	.run = monitor_run,
};
