// SPDX-License-Identifier: MIT
/* npampctl monitor: the kernel's events, one on each line. */
#include <errno.h>
#include <netlink/genl/ctrl.h>
#include <poll.h>
#include <time.h>

#include "output.h"
#include "refusals.h"

#define RECEIVE_BUFFER	(1024 * 1024)

/*
 * A gap in the sequence tells how many events were lost, but only once another
 * follows.  So an overrun is reported without a count if the queue empties first.
 */
struct monitor {
	__u32 next;	/* the sequence number that is due, if counting */
	bool counting;
	bool overrun;
};

static void begin_event(const char *name, const char *const *columns)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	row_begin(name, columns);
	cell_time(now.tv_sec * 1000000000ULL + now.tv_nsec);
}

/* @count is 0 if it is not known. */
static void show_loss(struct monitor *monitor, __u32 count)
{
	static const char *const columns[] = { "time", "count", NULL };

	begin_event("lost", columns);
	if (count)
		cell_number(count);
	else
		cell_text(NULL);
	row_end();
	*monitor = (struct monitor){};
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
	struct monitor *monitor = arg;

	if (monitor->counting && event->nlmsg_seq != monitor->next)
		show_loss(monitor, event->nlmsg_seq - monitor->next);
	monitor->next = event->nlmsg_seq + 1;
	monitor->counting = true;

	switch (genlmsg_hdr(event)->cmd) {
	case NPAMP_CMD_REFUSED:
		row_begin("refused", refusal_columns);
		refusal_row(event, NULL);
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
	} else if (errno == ENOBUFS) {
		monitor->overrun = true;
	} else if (errno == EAGAIN) {
		if (monitor->overrun)
			show_loss(monitor, 0);
		flush_output();
		poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, -1);
	} else {
		die("cannot read events: %m");
	}
}

static int monitor_run(int argc, char **argv)
{
	int size = RECEIVE_BUFFER, notices, fd;
	struct monitor monitor = {};

	next_option(argc, argv, NULL);
	operands(argc, argv, 0, 0);
	if (netlink_open(&kernel))
		die("%s", kernel.error);
	fd = nl_socket_get_fd(kernel.sock);
	setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size));
	notices = genl_ctrl_resolve_grp(kernel.sock, "nlctrl", "notify");

	/* A signal then cuts no line, and loses none. */
	setlinebuf(stdout);
	kernel_talk(kernel_request(NPAMP_CMD_MONITOR_ATTACH, 0), show_event, &monitor);
	nl_socket_add_membership(kernel.sock, notices);
	say("listening for events");
	for (;;)
		read_event(&monitor, fd);
}

COMMAND(monitor) = {
	.name = "monitor",
	.summary = "print refusals, connections and changes as they occur",
	.help =
	"Usage: npampctl monitor [--json]\n"
	"\n"
	"Says \"listening for events\" on standard error, and then prints a line for\n"
	"each until it is stopped.  With --json each line is an object.\n"
	"\n"
	"  refused  as in \"npampctl refusals\"\n"
	"  opened   a socket is connected\n"
	"  closed   a connected socket is closed\n"
	"  changed  agreements, rules, reservations or peers have changed\n"
	"  lost     events came faster than they were read; with a count, if known\n"
	"\n"
	"Example:\n"
	"  npampctl monitor | grep ^refused\n",
	.run = monitor_run,
};
