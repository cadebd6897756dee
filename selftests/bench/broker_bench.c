// SPDX-License-Identifier: MIT
/* Beside method calls through dbus-broker, a broker in userspace that enforces a policy. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#include <systemd/sd-bus.h>

#include "../kernel/lib/util.h"
#include "traffic.h"

#define SERVICE	"org.example.Echo"
#define BUS	"/run/dbus/system_bus_socket"

static const char policy[] =
	"<busconfig><policy context='default'>\n"
	"<allow user='*'/><allow own='" SERVICE "'/><allow receive_sender='*'/>\n"
	"<allow send_type='method_return' send_requested_reply='true'/>\n"
	"<allow send_destination='org.freedesktop.DBus'/>\n"
	"<allow send_destination='" SERVICE "' send_member='Echo'/>\n"
	"</policy></busconfig>\n";

struct party {
	const struct work *work;
	sd_bus *bus;
	void *payload;
	long done;
};

static int bound_socket(int type, const char *path)
{
	struct sockaddr_un address = { AF_UNIX };
	int fd = socket(AF_UNIX, type, 0);

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	require(!bind(fd, (void *)&address, sizeof(address)));
	return fd;
}

/* The launcher expects systemd's socket and journal, and the broker in /usr/bin. */
static void start_broker(void)
{
	int listener, journal;
	char pid[16];

	require(!unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) &&
		!mount("tmpfs", "/run", "tmpfs", 0, NULL) && !mkdir("/run/systemd", 0755) &&
		!mkdir("/run/systemd/journal", 0755) && !mkdir("/run/dbus", 0755) &&
		!mknod("/run/bus.conf", 0644, 0) &&
		write_file("/run/bus.conf", "%s", policy));
	listener = bound_socket(SOCK_STREAM, BUS);
	journal = bound_socket(SOCK_DGRAM, "/run/systemd/journal/socket");
	require(journal > 3 && !listen(listener, 2));
	if (fork())
		return;
	sprintf(pid, "%d", getpid());
	require(!prctl(PR_SET_PDEATHSIG, SIGKILL) && dup2(listener, 3) == 3 &&
		!setenv("LISTEN_PID", pid, 1) && !setenv("LISTEN_FDS", "1", 1) &&
		!mount(getenv("BROKER"), "/usr/bin", NULL, MS_BIND, NULL));
	execl("/usr/bin/dbus-broker-launch", "dbus-broker-launch", "--scope=system",
	      "--config-file=/run/bus.conf", NULL);
	err(1, "dbus-broker-launch");
}

/* In the process that will use it. */
static void join_bus(struct party *party)
{
	require(sd_bus_new(&party->bus) >= 0 && sd_bus_set_bus_client(party->bus, 1) >= 0 &&
		sd_bus_set_address(party->bus, "unix:path=" BUS) >= 0 &&
		sd_bus_start(party->bus) >= 0);
}

static void take_one(struct party *party)
{
	int outcome = sd_bus_process(party->bus, NULL);

	require(outcome > 0 || (!outcome && sd_bus_wait(party->bus, UINT64_MAX) >= 0));
}

static int take_payload(sd_bus_message *message, void *arg, sd_bus_error *error)
{
	struct party *party = arg;
	const void *data;
	size_t size;

	require(sd_bus_message_read_array(message, 'y', &data, &size) > 0 &&
		size == party->work->size);
	party->done++;
	return 1;
}

static int echo(sd_bus_message *call, void *arg, sd_bus_error *error)
{
	struct party *party = arg;
	sd_bus_message *reply;

	require(sd_bus_message_new_method_return(call, &reply) >= 0 &&
		sd_bus_message_append_array(reply, 'y', party->payload, party->work->size) >= 0 &&
		sd_bus_send(NULL, reply, NULL) >= 0);
	sd_bus_message_unref(reply);
	return take_payload(call, party, error);
}

static void respond(void *state, long count)
{
	struct party *party = state;

	if (!party->bus) {
		join_bus(party);
		require(sd_bus_add_object(party->bus, NULL, "/", echo, party) >= 0 &&
			sd_bus_request_name(party->bus, SERVICE, 0) >= 0);
	}
	for (party->done = 0; party->done < count;)
		take_one(party);
	require(sd_bus_flush(party->bus) >= 0);
}

static void call(struct party *party)
{
	sd_bus_message *message;

	require(sd_bus_message_new_method_call(party->bus, &message, SERVICE, "/", SERVICE,
					       "Echo") >= 0 &&
		sd_bus_message_append_array(message, 'y', party->payload, party->work->size) >= 0 &&
		sd_bus_call_async(party->bus, NULL, message, take_payload, party, UINT64_MAX) >= 0);
	sd_bus_message_unref(message);
}

static void request(void *state, long count)
{
	struct party *party = state;
	long sent = 0;

	if (!party->bus) {
		join_bus(party);
		require(eventually(sd_bus_get_name_creds(party->bus, SERVICE, 0, NULL) >= 0));
	}
	for (party->done = 0; party->done < count; take_one(party))
		for (; sent < count && sent - party->done < party->work->batch; sent++)
			call(party);
}

static double over_broker(const void *arg)
{
	const struct work *work = arg;
	struct party party = { work, .payload = noise(work->size, 1) };

	/* The broker's socket is to be descriptor 3. */
	require(open("/dev/null", O_RDONLY) >= 3);
	start_broker();
	return bench_time(request, respond, &party, work->count);
}

#define CASE(name, ...)	{ name, over_npamp, over_broker, .arg = WORK(.size = 256, __VA_ARGS__) }

const struct bench_case bench_cases[] = {
	CASE("broker-roundtrip", .batch = 1, .count = 256),
	CASE("broker-pipelined", .batch = 64, .count = 1024),
	{ }
};
