// SPDX-License-Identifier: GPL-2.0
/*
 * An agent under a read_only rule tries each way to get a write delivered.
 * The server would take anything, so only the rule stands in the way.
 */
#define LOCAL_ONLY
#include "lib/fixture.h"

#include <limits.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "lib/rule.h"

#define CGROUPS		"/sys/fs/cgroup"
#define OBJECT(verb)	"a3 01 01 02 '" verb "' 03 '/'"
#define A_READ		.protocol = LMOS, .method = "readProperty", .data = "{}"
#define A_WRITE		.protocol = LMOS, .method = "writeProperty", .data = "{}", \
			.label = IDEMPOTENT

#define AS_AGENT(end)	MUST(pair_connect_as(AGENT, "lamp", end))
#define CONFINE()	ASSERT_EQ(0, rule_add(RULE(.uid = AGENT, .ceiling = READ_ONLY)))

/* A floor of 0: the kernel cannot tell what it does. */
static const struct write {
	int protocol;
	const char *method, *cbor;
	int floor;
} writes[] = {
	{ HTTP, "PUT /", OBJECT("PUT"), IDEMPOTENT },
	{ HTTP, "DELETE /", OBJECT("DELETE"), IDEMPOTENT },
	{ HTTP, "", OBJECT("POST"), NON_IDEMPOTENT },
	{ HTTP, "get /", OBJECT("get"), NON_IDEMPOTENT },
	{ NLIP, "POST /", OBJECT("POST"), NON_IDEMPOTENT },
	{ NLIP, "GET /", "a4 01 01 02 'GET' 03 '/' 09 <{}>", NON_IDEMPOTENT },
	{ NLIP, "", "a0", NON_IDEMPOTENT },
	{ LMOS, "writeProperty", "a0", IDEMPOTENT },
	{ LMOS, "cancelAction", "a0", IDEMPOTENT },
	{ LMOS, "invokeAction", "a0" },
	{ LMOS, "WriteProperty", "a0", IDEMPOTENT },
	{ OPAQUE, "readProperty", "a0" },
	{ OPAQUE, "GET /", OBJECT("GET") },
	{ STREAM, "readProperty", "a0" },
};

static const int labels[] = { 0, READ_ONLY, IDEMPOTENT, NON_IDEMPOTENT, DESTRUCTIVE, 0xff };

static bool refused_with_any_label(struct msg *msg, int floor)
{
	for_each(label, labels) {
		msg->label = *label;
		if (!refused(client, *label && *label < floor ? NPAMP_R_LABEL_TOO_LOW :
								NPAMP_R_RULE_CEILING, msg))
			return complain("kind %d, protocol %#x, label %d", msg->kind,
					msg->protocol, *label);
	}
	return quiet(server);
}

static bool write_refused(const struct write *write, int kind, __u64 cookie)
{
	struct msg msg = {
		kind, .protocol = write->protocol, .method = write->method,
		.cbor = write->cbor, .cookie = cookie,
	};

	return refused_with_any_label(&msg, write->floor);
}

static bool is_confined(void)
{
	return refused(client, NPAMP_R_RULE_CEILING, MSG(REQUEST, A_WRITE)) &&
	       opened(MSG(REQUEST, A_READ));
}

TEST_F(pair, reads_pass_and_others_still_write)
{
	CONFINE();
	OPEN(A_WRITE);
	AS_AGENT(ANY);
	OPEN(A_READ);
	OPEN(.protocol = HTTP, .cbor = OBJECT("GET"));
	OPEN(.protocol = NLIP, .method = "GET /", .cbor = OBJECT("GET"));
}

TEST_F(pair, label_is_omitted_or_lowered)
{
	CONFINE();
	AS_AGENT(ANY);
	for_each(write, writes)
		EXPECT_ROW(write->method, write_refused(write, NPAMP_REQUEST, 1));
}

TEST_F(pair, notification)
{
	CONFINE();
	AS_AGENT(ANY);
	for_each(write, writes) {
		/* A session cannot be one-way. */
		if (write->protocol != NLIP || *write->method)
			EXPECT_ROW(write->method, write_refused(write, NPAMP_NOTIFY, 0));
	}
}

/* On LMOS the receiver's library compares the method; see lib/lmos_test.c. */
TEST_F(pair, method_is_a_lie)
{
	CONFINE();
	AS_AGENT(ANY);
	REFUSED(client, HTTP_MISMATCH, REQUEST, .protocol = HTTP, .method = "GET /",
		.cbor = OBJECT("DELETE"));
	REFUSED(client, HTTP_MISMATCH, REQUEST, .protocol = NLIP, .method = "GET /",
		.cbor = OBJECT("POST"));
	REFUSED(client, HTTP_OBJECT, REQUEST, .protocol = HTTP, .method = "GET /",
		.cbor = "a4 01 01 02 'GET' 02 'PUT' 03 '/'");
	QUIET(server);
}

TEST_F(pair, plain_socket)
{
	static const char *const protocols[] = { "nlip", "opaque" };

	CONFINE();
	for_each(protocol, protocols) {
		AS_AGENT(END(.plain = true, .only = *protocol));
		MUST(refusal_is(client, result(send(client, "{}", 2, 0)), NPAMP_R_RULE_CEILING));
		SET(client, PLAIN_LABEL, READ_ONLY);
		ASSERT_EQ(-1, send(client, "{}", 2, 0));
		QUIET(server);
	}
}

TEST_F(pair, write_behind_a_read_in_one_send)
{
	__u64 batch[64];
	size_t first = record_build(batch, MSG(REQUEST, A_READ));
	size_t second = record_build((char *)batch + first, MSG(REQUEST, A_WRITE));

	CONFINE();
	AS_AGENT(ANY);
	ASSERT_EQ(first, send(client, batch, first + second, 0));
	RECV(server, REQUEST, A_READ);
	QUIET(server);
}

TEST_F(pair, event_after_a_harmless_opener)
{
	CONFINE();
	AS_AGENT(ANY);
	OPEN(.cookie = 1, A_READ);
	for_each(write, writes) {
		if (write->protocol != LMOS)
			continue;
		EXPECT_ROW(write->method, write_refused(write, NPAMP_EVENT, 1));
		EXPECT_ROW(write->method, write_refused(write, NPAMP_END, 1));
	}
	SEND(client, EVENT, .cookie = 1, A_READ);
	RECV(server, EVENT, A_READ);
	REFUSED(client, WRONG_KIND, ERROR, .cookie = 1, .method = "writeProperty", .data = "{}");
	REFUSED(client, RECORD_FIELD, CANCEL, .cookie = 1, .data = "{}");
	OPEN(.cookie = 2, .protocol = HTTP, .cbor = OBJECT("GET"));
	REFUSED(client, WRONG_KIND, EVENT, .cookie = 2, .cbor = OBJECT("POST"));
	QUIET(server);
}

TEST_F(pair, socket_and_session_are_older_than_the_rule)
{
	AS_AGENT(ANY);
	/* The socket has already met a policy that allows it. */
	ASSERT_EQ(0, rule_add(RULE(.uid = AGENT, .ceiling = DESTRUCTIVE)));
	OPEN(A_WRITE);
	OPEN(.cookie = 1, .protocol = NLIP, .label = NON_IDEMPOTENT);
	OPEN(.cookie = 2, .protocol = STREAM, .label = READ_ONLY);

	ASSERT_EQ(0, rule_add(RULE(.uid = AGENT, .ceiling = READ_ONLY, .position = 1)));
	MUST(is_confined());
	MUST(refused_with_any_label(MSG(EVENT, .cookie = 1, .data = "{}"), NON_IDEMPOTENT));
	MUST(refused_with_any_label(MSG(END, .cookie = 1, .data = "{}"), NON_IDEMPOTENT));
	MUST(refused_with_any_label(MSG(EVENT, .cookie = 2, .data = "{}"), 0));
	/* It can still end what it began. */
	SEND(client, END, .cookie = 1);
	RECV(server, END, .data = "");
}

TEST_F(pair, resume_of_a_write)
{
	struct msg resume = { NPAMP_RESUME, .cookie = 1, .id = "w", .method = "invokeAction" };
	__u64 h;

	AS_AGENT(ANY);
	h = OPEN(.cookie = 1, .id = "w", .protocol = LMOS, .method = "invokeAction",
		 .label = READ_ONLY);
	SEND(server, EVENT, .handle = h, .flags = NPAMP_F_RESUMABLE);
	CONFINE();
	MUST(refused_with_any_label(&resume, 0));
	REFUSED(client, METHOD, RESUME, .cookie = 1, .method = "readProperty");

	SEND(server, END, .handle = h, .flags = NPAMP_F_RESUMABLE);
	RECV(client, EVENT, .cookie = 1, .flags = NPAMP_F_RESUMABLE);
	RECV(client, END, .cookie = 1, .flags = NPAMP_F_RESUMABLE);
	MUST(refused_with_any_label(&resume, 0));
}

TEST_F(pair, resume_of_a_read_stays_a_read)
{
	__u64 h;

	CONFINE();
	AS_AGENT(ANY);
	h = OPEN(.cookie = 1, A_READ);
	SEND(server, EVENT, .handle = h, .flags = NPAMP_F_RESUMABLE);
	REFUSED(client, METHOD, RESUME, .cookie = 1, A_WRITE);
	SEND(client, RESUME, .cookie = 1, .method = "readProperty");
	RECV(server, RESUME, .effect = READ_ONLY);
}

TEST_F(pair, agent_is_the_one_that_listens)
{
	int listener = listen_service("trap", 1);

	CONFINE();
	server = new_socket();
	ASSERT_EQ(0, connect_service(server, "trap"));
	ASSERT_EQ(0, seteuid(AGENT));
	client = accept(listener, NULL, NULL);
	ASSERT_EQ(0, seteuid(0));
	MUST(configure(client, ANY) && configure(server, ANY) && is_confined());

	SEND(server, REQUEST, A_READ);
	RECV(client, REQUEST);
	REFUSED(client, METHOD, RESPONSE, .handle = got->handle, .method = "writeProperty",
		.data = "{}");
}

TEST_F(pair, agent_makes_a_socketpair)
{
	int fds[2];

	CONFINE();
	ASSERT_EQ(0, seteuid(AGENT));
	ASSERT_EQ(0, socketpair(AF_NPAMP, SOCK_SEQPACKET, 0, fds));
	ASSERT_EQ(0, seteuid(0));
	for (int i = 0; i < 2; i++) {
		client = fds[i];
		server = fds[!i];
		MUST(configure(client, ANY) && configure(server, ANY) && is_confined());
	}
}

/* The agent is root there, with every capability. */
static bool agent_unshares(int flags)
{
	return !setuid(AGENT) && !prctl(PR_SET_DUMPABLE, 1) && !unshare(CLONE_NEWUSER | flags) &&
	       write_file("/proc/self/uid_map", "0 %d 1", AGENT) && !geteuid();
}

TEST_F(pair, new_user_namespace)
{
	pid_t child;

	CONFINE();
	child = fork();
	if (!child)
		_exit(!agent_unshares(CLONE_NEWCGROUP | CLONE_NEWNS) || !pair_connect(ANY, ANY) ||
		      !is_confined());
	MUST(child_passed(child));
}

TEST_F(pair, new_network_namespace)
{
	pid_t child;

	CONFINE();
	ASSERT_LE(0, listen_service("billing", 1));
	AS_AGENT(ANY);
	child = fork();
	if (!child)
		_exit(!agent_unshares(CLONE_NEWNET) || !is_confined() ||
		      connect_service(new_socket(), "billing") != -ECONNREFUSED ||
		      add_protocol(new_socket(), "nlip", 0) != -ENOPROTOOPT);
	MUST(child_passed(child));
}

static bool join(const char *cgroup)
{
	char path[PATH_MAX];

	sprintf(path, CGROUPS "%s", cgroup);
	mkdir(path, 0755);
	return write_file(strcat(path, "/cgroup.procs"), "0");
}

static bool confined_in(const char *cgroup)
{
	return join(cgroup) && pair_connect(ANY, ANY) && is_confined();
}

TEST_F(pair, cgroup_is_restarted)
{
	ASSERT_EQ(0, rule_add(RULE(.cgroup = "/npamp-agent", .ceiling = READ_ONLY)));
	for (int i = 0; i < 2; i++) {
		MUST(confined_in("/npamp-agent"));
		/* The socket keeps the path, though the process and the cgroup go. */
		MUST(join("/"));
		ASSERT_EQ(0, rmdir(CGROUPS "/npamp-agent"));
		MUST(is_confined());
	}
	MUST(join("/npamp-agent2"));
	CONNECT(ANY, ANY);
	OPEN(A_WRITE);
}

TEST_F(pair, cgroup_is_nested_renamed_by_a_namespace_or_too_long_to_keep)
{
	char path[2048] = "/npamp-nest";

	ASSERT_EQ(0, rule_add(RULE(.cgroup = path, .ceiling = READ_ONLY)));
	MUST(confined_in(path));
	for (int depth = 0; depth < 6; depth++) {
		sprintf(strchr(path, 0), "/%0250d", depth);
		MUST(confined_in(path));
	}
	ASSERT_EQ(0, unshare(CLONE_NEWCGROUP));
	CONNECT(ANY, ANY);
	MUST(is_confined());
}

/* Each command, as a request and as a dump, whichever the kernel has. */
static bool has_no_command(void)
{
	int refusals = 0;

	for (int command = 1; command <= NPAMP_CMD_MAX; command++) {
		int errors[] = { control_send(control_request(command, 0), NULL, NULL),
				 control_dump(command, NULL, NULL) };

		for_each(error, errors) {
			if (*error != EPERM && *error != EOPNOTSUPP)
				return complain("command %d: errno %d", command, *error);
			refusals += *error == EPERM;
		}
	}
	return refusals > NPAMP_CMD_MAX / 2 && rule_del(1) == EPERM &&
	       rule_add(RULE(.ceiling = DESTRUCTIVE, .position = 1)) == EPERM &&
	       rules_replace(NULL, 0) == EPERM && reserve("billing", AGENT) == EPERM;
}

TEST_F(pair, agent_changes_and_lists_nothing)
{
	CONFINE();
	AS_AGENT(ANY);
	for (int way = 0; way < 3; way++) {
		pid_t child = fork();

		if (!child && !way)
			_exit(setuid(AGENT) || !has_no_command());
		if (!child)
			_exit(!agent_unshares(way == 1 ? 0 : CLONE_NEWNET) || !has_no_command());
		MUST(child_passed(child));
	}
	MUST(is_confined());
}

TEST_HARNESS_MAIN
