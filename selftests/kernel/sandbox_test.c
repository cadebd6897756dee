// SPDX-License-Identifier: GPL-2.0
/* Services that a host exposes in a namespace, and who may offer a service at all. */
#define LOCAL_ONLY
#include "lib/fixture.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "lib/catalog.h"
#include "lib/listing.h"
#include "lib/rule.h"

#define OWNER		1000
#define HOST_ADD(...)	ASSERT_EQ(0, rule_add(RULE(__VA_ARGS__)))
#define BOX_ADD(...)	ASSERT_EQ(0, inside(box, rule_add(RULE(__VA_ARGS__))))
#define CALL()		MUST(calls_from(box))
#define INVOKE(name, effect) \
	.protocol = LMOS, .method = "invokeAction", .scope = name, .label = effect

/* A sandbox with no agreement, in which the host's listener at @lamp is exposed. */
static int box, listener;

FIXTURE(sandbox) {};

FIXTURE_SETUP(sandbox)
{
	MUST(enter_namespace(&local_transport));
	box = namespace_new();
	listener = listen_as(OWNER, "lamp", CHECKER);
	ASSERT_EQ(0, expose(box, "lamp", ITS_OWNER));
}

FIXTURE_TEARDOWN(sandbox)
{
	close_range(3, ~0U, 0);
	EXPECT_TRUE(no_objects());
}

static bool calls_from(int sandbox)
{
	int fd = inside(sandbox, new_socket());

	return configure(fd, ANY) && pair_join(fd, AGENT, listener, "lamp");
}

static int try_from(int sandbox, const char *name)
{
	int fd = inside(sandbox, new_socket()), outcome = connect_as(AGENT, fd, name);

	close(fd);
	return outcome;
}

TEST_F(sandbox, caller_needs_no_agreement_and_keeps_its_identity)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);
	__u64 h;

	CALL();
	h = OPEN(.cookie = 1, .protocol = STREAM, .data = "?");
	SEND(server, RESPONSE, .handle = h, .data = "!");
	RECV(client, RESPONSE, .cookie = 1, .data = "!");
	ASSERT_EQ(0, getsockopt(server, SOL_SOCKET, SO_PEERCRED, &peer, &size));
	EXPECT_EQ(AGENT, peer.uid);
	EXPECT_EQ(0, inside(box, listing(NPAMP_CMD_AGREEMENT_GET)));
}

TEST_F(sandbox, only_what_is_exposed_and_only_there)
{
	ASSERT_LE(0, listen_as(OWNER, "billing", ANY));
	ASSERT_LE(0, listen_as(OWNER, "lamp2", ANY));
	EXPECT_EQ(-ECONNREFUSED, try_from(box, "billing"));
	EXPECT_EQ(-ECONNREFUSED, try_from(box, "lamp2"));
	EXPECT_EQ(-ECONNREFUSED, try_from(namespace_new(), "lamp"));
	ASSERT_LE(0, inside(box, listen_service("inner", 1)));
	EXPECT_EQ(-ECONNREFUSED, connect_service(new_socket(), "inner"));
}

TEST_F(sandbox, both_lists_of_rules_hold)
{
	CALL();
	BOX_ADD(.method = "a");
	BOX_ADD(.ceiling = DESTRUCTIVE);
	HOST_ADD(.uid = AGENT, .service = "lamp", .method = "b");
	HOST_ADD(.cgroup = "/", .ceiling = DESTRUCTIVE);
	REFUSED(client, RULE_DENIED, REQUEST, .method = "a");
	REFUSED(client, RULE_DENIED, REQUEST, .method = "b");
	OPEN(.method = "c");
	HOST_ADD(.method = "c", .position = 1);
	REFUSED(client, RULE_DENIED, REQUEST, .method = "c");
	OPEN(.method = "d");
	BOX_ADD(.method = "d", .position = 1);
	REFUSED(client, RULE_DENIED, REQUEST, .method = "d");

	/* The sandbox's rules are for its own senders. */
	SEND(server, NOTIFY, .method = "a");
	RECV(client, NOTIFY, .method = "a");
}

TEST_F(sandbox, either_list_can_refuse_the_connection)
{
	HOST_ADD(.uid = AGENT);
	EXPECT_EQ(-EACCES, try_from(box, "lamp"));
	ASSERT_EQ(0, rule_del(1));
	BOX_ADD(.service = "lamp");
	EXPECT_EQ(-EACCES, try_from(box, "lamp"));
	EXPECT_EQ(0, poll_events(listener));
}

/* The rules that "npampctl run" writes. */
TEST_F(sandbox, targets_catalog_and_rate_together)
{
	ASSERT_EQ(0, publish(listener, "lmos", TARGETS({ "look", READ_ONLY }, { "peek", READ_ONLY },
						       { "burn", DESTRUCTIVE })));
	BOX_ADD(.rate = 2);
	BOX_ADD(.service = "lamp", .target = "burn", .ceiling = DESTRUCTIVE);
	BOX_ADD(.service = "lamp", .target = "look", .ceiling = DESTRUCTIVE);
	BOX_ADD();
	HOST_ADD(.uid = AGENT, .ceiling = READ_ONLY);
	CALL();
	MUST(discovers(client, "lmos", TARGETS({ "look", READ_ONLY })));
	REFUSED(client, RULE_DENIED, REQUEST, INVOKE("peek", READ_ONLY));
	REFUSED(client, RULE_CEILING, REQUEST, INVOKE("burn", READ_ONLY));
	for (int i = 0; i < 2; i++) {
		SEND(client, REQUEST, INVOKE("look", READ_ONLY));
		RECV(server, REQUEST, .flags = NPAMP_F_TARGETED);
	}
	REFUSED(client, RATE, REQUEST, INVOKE("look", READ_ONLY));
}

TEST_F(sandbox, hosts_budget_spans_sandboxes)
{
	int other = namespace_new();

	ASSERT_EQ(0, expose(other, "lamp", OWNER));
	HOST_ADD(.rate = 1);
	CALL();
	OPEN(.cookie = 1);
	MUST(calls_from(other));
	REFUSED(client, RATE, REQUEST);
}

TEST_F(sandbox, exposure_outlasts_a_restart_but_not_a_change_of_user)
{
	CLOSE(listener);
	EXPECT_EQ(-ECONNREFUSED, try_from(box, "lamp"));
	listener = listen_as(OWNER + 1, "lamp", ANY);
	EXPECT_GT(0, try_from(box, "lamp"));
	EXPECT_EQ(0, poll_events(listener));
	CLOSE(listener);
	listener = listen_as(OWNER, "lamp", ANY);
	CALL();
	OPEN(.cookie = 1);
}

TEST_F(sandbox, name_needs_an_owner)
{
	EXPECT_TRUE(expose(box, "later", ITS_OWNER) && control_explained);
	ASSERT_EQ(0, reserve("later", OWNER + 1));
	ASSERT_EQ(0, expose(box, "later", ITS_OWNER));
	ASSERT_EQ(0, expose(box, "given", OWNER + 2));
	ASSERT_EQ(3, inside(box, listing(NPAMP_CMD_EXPOSURE_GET)));
	EXPECT_STREQ("given", listed_text(0, NPAMP_A_EXPOSURE_SERVICE));
	EXPECT_EQ(OWNER + 2, listed_number(0, NPAMP_A_EXPOSURE_UID));
	EXPECT_EQ(OWNER, listed_number(1, NPAMP_A_EXPOSURE_UID));
	EXPECT_EQ(OWNER + 1, listed_number(2, NPAMP_A_EXPOSURE_UID));
	EXPECT_EQ(namespace_inode(namespace_current()), listed_number(2, NPAMP_A_EXPOSURE_HOST));
	EXPECT_EQ(0, listing(NPAMP_CMD_EXPOSURE_GET));
}

/* Otherwise one process in the sandbox could take the others' calls. */
TEST_F(sandbox, nobody_inside_stands_in_for_the_service)
{
	inside(box, listen_as(AGENT, "lamp", END()));
	ASSERT_EQ(0, try_from(box, "lamp"));
	EXPECT_EQ(POLLIN, poll_events(listener));
}

TEST_F(sandbox, unexposing_ends_the_associations)
{
	int other = namespace_new(), kept, waiting = inside(box, new_socket());
	__u64 h;

	ASSERT_EQ(0, expose(other, "lamp", OWNER));
	MUST(calls_from(other));
	kept = client;
	client = -1;
	server = -1;
	CALL();
	h = OPEN(.cookie = 1);
	MUST(configure(waiting, ANY) && !connect_as(AGENT, waiting, "lamp"));

	ASSERT_EQ(0, unexpose(box, "lamp"));
	RECV(client, ERROR, .cookie = 1, ABORTED(UNEXPOSED));
	RECV(server, CANCEL, .handle = h, ABORTED(UNEXPOSED));
	EXPECT_GT(0, record_send(client, MSG(NOTIFY), 0));
	EXPECT_GT(0, record_send(waiting, MSG(NOTIFY), 0));
	EXPECT_EQ(-ECONNREFUSED, try_from(box, "lamp"));
	EXPECT_EQ(ENOENT, unexpose(box, "lamp"));
	SEND(kept, NOTIFY);
}

TEST_F(sandbox, hosts_changes_reach_inside)
{
	CALL();
	OPEN(.cookie = 1, .protocol = STREAM);
	ASSERT_EQ(0, agreement_del("stream"));
	RECV(client, ERROR, .cookie = 1, ABORTED(AGREEMENT_GONE));
	RECV(server, CANCEL, ABORTED(AGREEMENT_GONE));
	REFUSED(client, NO_AGREEMENT, REQUEST, .protocol = STREAM);
	ASSERT_EQ(0, agreement_add("stream", 0x70, NPAMP_CLASS_STREAM));
	OPEN(.protocol = 0x70);
	ASSERT_EQ(0, reserve("lamp", OWNER + 1));
	EXPECT_TRUE(poll_events(client) & POLLHUP);
}

/* With the sandbox's meaning of an id, a write could pass as opaque traffic. */
TEST_F(sandbox, its_own_agreements_do_not_change_the_hosts)
{
	int fd;

	ASSERT_EQ(0, inside(box, agreement_add("lmos", OPAQUE, NPAMP_CLASS_OPAQUE)));
	HOST_ADD(.ceiling = READ_ONLY, .trust = true);
	fd = inside(box, new_socket());
	MUST(configure(fd, END(.only = "lmos")) && pair_join(fd, AGENT, listener, "lamp"));
	EXPECT_GT(0, record_send(client, MSG(REQUEST, .method = "writeProperty",
					     .label = READ_ONLY), 0));
	QUIET(server);
}

TEST_F(sandbox, ids_are_the_hosts_once_connected)
{
	int fd;

	ASSERT_EQ(0, inside(box, agreement_add("lmos", 0x55, 0)));
	fd = inside(box, new_socket());
	MUST(configure(fd, END(.only = "lmos")) && pair_join(fd, AGENT, listener, "lamp"));
	SEND(client, REQUEST, .method = "readProperty");
	RECV(server, REQUEST, .protocol = LMOS);
}

TEST_F(sandbox, namespace_has_one_host_which_has_none)
{
	int host = namespace_current(), other = namespace_new();

	EXPECT_TRUE(expose(host, "lamp", OWNER) && control_explained);
	EXPECT_TRUE(inside(other, expose(box, "more", OWNER)) && control_explained);
	EXPECT_TRUE(inside(box, expose(other, "lamp", OWNER)) && control_explained);
	EXPECT_TRUE(inside(box, expose(host, "lamp", OWNER)) && control_explained);
	EXPECT_TRUE(inside(other, expose(host, "lamp", OWNER)) && control_explained);
	EXPECT_EQ(EEXIST, expose(box, "lamp", OWNER + 1));
	EXPECT_EQ(-ECONNREFUSED, try_from(other, "lamp"));
}

TEST_F(sandbox, bad_exposures_are_refused_in_words)
{
	static const char *const names[] = { "", "a b", "@lamp" };
	const int not_namespaces[] = { listener, open("/proc/self/ns/uts", O_RDONLY), 999 };

	for_each(name, names)
		EXPECT_ROW(*name, expose(box, *name, OWNER) && control_explained);
	for_each(fd, not_namespaces) {
		struct nl_msg *request = control_request(NPAMP_CMD_EXPOSURE_NEW, 0);

		nla_put_string(request, NPAMP_A_EXPOSURE_SERVICE, "more");
		nla_put_u32(request, NPAMP_A_EXPOSURE_UID, OWNER);
		nla_put_u32(request, NPAMP_A_EXPOSURE_HOST_FD, *fd);
		EXPECT_TRUE(inside(box, control_send(request, NULL, NULL)) && control_explained);
	}
}

/* The agent is root in a namespace of its own, and has kept a descriptor of the host's. */
static bool nested_agent_reaches_nothing(int host)
{
	struct nl_msg *request = control_request(NPAMP_CMD_EXPOSURE_NEW, 0);

	nla_put_string(request, NPAMP_A_EXPOSURE_SERVICE, "lamp");
	nla_put_u32(request, NPAMP_A_EXPOSURE_HOST_FD, host);
	return !setns(box, CLONE_NEWNET) && !setuid(AGENT) && !prctl(PR_SET_DUMPABLE, 1) &&
	       !unshare(CLONE_NEWUSER | CLONE_NEWNET) &&
	       write_file("/proc/self/uid_map", "0 %d 1", AGENT) &&
	       control_send(request, NULL, NULL) == EPERM &&
	       connect_service(new_socket(), "lamp") == -ECONNREFUSED &&
	       add_protocol(new_socket(), "lmos", 0) == -ENOPROTOOPT &&
	       refused(client, NPAMP_R_RULE_DENIED, MSG(REQUEST, .method = "no"));
}

TEST_F(sandbox, nested_namespace_sheds_no_rule_and_gains_no_service)
{
	pid_t child;

	BOX_ADD(.method = "no");
	CALL();
	child = fork();
	if (!child)
		_exit(!nested_agent_reaches_nothing(namespace_current()));
	MUST(child_passed(child));
}

static int set_exposures(int host, const char *name)
{
	struct nl_msg *request = control_request(NPAMP_CMD_CONFIG_SET, 0);
	struct nlattr *nest;

	if (host >= 0)
		nla_put_u32(request, NPAMP_A_CONFIG_HOST_FD, host);
	if (name) {
		nest = nla_nest_start(request, NPAMP_A_CONFIG_EXPOSURE | NLA_F_NESTED);
		nla_put_string(request, NPAMP_A_EXPOSURE_SERVICE, name);
		nla_put_u32(request, NPAMP_A_EXPOSURE_UID, OWNER);
		nla_nest_end(request, nest);
	}
	return inside(box, control_send(request, NULL, NULL));
}

TEST_F(sandbox, configuration_replaces_exposures_only_with_the_hosts_descriptor)
{
	int host = namespace_current();

	CALL();
	ASSERT_EQ(0, set_exposures(-1, NULL));
	EXPECT_NE(0, set_exposures(-1, "other"));
	ASSERT_EQ(0, set_exposures(host, "lamp"));
	OPEN(.cookie = 1);
	ASSERT_EQ(0, set_exposures(host, "other"));
	RECV(client, ERROR, .cookie = 1, ABORTED(UNEXPOSED));
	EXPECT_EQ(-ECONNREFUSED, try_from(box, "lamp"));
}

TEST_F(sandbox, host_sees_its_refusals_and_exchanges)
{
	const int spaces[] = { namespace_current(), box };

	CALL();
	BOX_ADD(.method = "a");
	HOST_ADD(.method = "b");
	REFUSED(client, RULE_DENIED, REQUEST, .method = "a");
	REFUSED(client, RULE_DENIED, REQUEST, .method = "b");
	for_each(space, spaces) {
		ASSERT_EQ(2, inside(*space, listing(NPAMP_CMD_REFUSAL_GET)));
		for (int row = 0; row < 2; row++) {
			EXPECT_EQ(AGENT, listed_number(row, NPAMP_A_REFUSAL_UID));
			EXPECT_EQ(namespace_inode(box), listed_number(row, NPAMP_A_REFUSAL_NETNS));
			EXPECT_EQ(!row, listed_nested(row, NPAMP_A_REFUSAL_RULE,
						      NPAMP_A_RULE_SANDBOX));
		}
	}
	OPEN(.cookie = 1);
	ASSERT_EQ(1, listing(NPAMP_CMD_EXCHANGE_GET));
	EXPECT_EQ(namespace_inode(box), listed_number(0, NPAMP_A_EXCHANGE_NETNS));
	EXPECT_EQ(AGENT, listed_number(0, NPAMP_A_EXCHANGE_UID));
}

/* One end of a veth pair goes with its namespace, and takes the other along. */
static bool tie_to(int namespace)
{
	return shell("ip link add tether type veth peer netns /proc/%d/fd/%d", getpid(), namespace);
}

static bool tether_goes(void)
{
	return eventually(read_number("/proc/net/dev", "tether:") < 0) ||
	       complain("the namespace lives on");
}

TEST_F(sandbox, service_does_not_keep_a_sandbox_alive)
{
	MUST(tie_to(box) && read_number("/proc/net/dev", "tether:") >= 0);
	BOX_ADD(.method = "no");
	BOX_ADD(.rate = 5);
	CALL();
	REFUSED(client, RULE_DENIED, REQUEST, .method = "no");
	OPEN(.cookie = 1);
	CLOSE(client);
	CLOSE(box);
	RECV(server, CANCEL, ABORTED(PEER_CLOSED));
	CLOSE(server);
	MUST(tether_goes());
	ASSERT_EQ(1, listing(NPAMP_CMD_REFUSAL_GET));
	EXPECT_EQ(0, listing(NPAMP_CMD_RULE_GET));
}

TEST_F(sandbox, sandbox_outlives_the_last_process_of_its_host)
{
	CALL();
	OPEN(.cookie = 1);
	CLOSE(listener);
	CLOSE(server);
	MUST(enter_namespace(&local_transport));
	RECV(client, ERROR, .cookie = 1, ABORTED(PEER_CLOSED));
	EXPECT_EQ(-ECONNREFUSED, try_from(box, "lamp"));
}

#define SANDBOXES	1000

TEST_F_TIMEOUT(sandbox, a_thousand_at_once, 1800)
{
	struct rlimit files = { 4 * SANDBOXES, 4 * SANDBOXES };
	static int clients[SANDBOXES], servers[SANDBOXES];

	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &files));
	for (int i = 0; i < SANDBOXES; i++) {
		box = namespace_new();
		ASSERT_EQ(0, expose(box, "lamp", ITS_OWNER));
		BOX_ADD(.rate = 1);
		client = -1;
		server = -1;
		CALL();
		OPEN(.cookie = i + 1);
		clients[i] = client;
		servers[i] = server;
	}
	EXPECT_EQ(SANDBOXES, listing(NPAMP_CMD_EXCHANGE_GET));
	for (int i = 0; i < SANDBOXES; i++) {
		SEND(servers[i], RESPONSE, .handle = 1);
		RECV(clients[i], RESPONSE, .cookie = i + 1);
		REFUSED(clients[i], RATE, REQUEST);
	}
}

TEST_F(pair, denied_user_offers_no_service)
{
	struct sockaddr_npamp address = inet_address("127.0.0.1", 0);
	int fd = new_socket();

	HOST_ADD(.uid = AGENT, .listen = true);
	EXPECT_EQ(-EACCES, listen_as(AGENT, "trap", ANY));
	EXPECT_LE(0, listen_as(AGENT - 1, "trap", ANY));
	ASSERT_EQ(1, listing(NPAMP_CMD_REFUSAL_GET));
	EXPECT_EQ(NPAMP_R_LISTEN_DENIED, listed_number(0, NPAMP_A_REFUSAL_REASON));

	MUST(daemon_start_own_peer(3));
	ASSERT_EQ(0, seteuid(AGENT));
	EXPECT_EQ(-EACCES, result(bind(fd, (void *)&address, sizeof(address)) ?: listen(fd, 1)));
	ASSERT_EQ(0, seteuid(0));

	/* It still calls others. */
	MUST(pair_connect_as(AGENT, "lamp", ANY));
	OPEN(.cookie = 1);
}

TEST_F(pair, listener_that_is_older_than_the_rule_takes_no_more_clients)
{
	listener = listen_as(AGENT, "trap", ANY);
	HOST_ADD(.cgroup = "/", .listen = true);
	EXPECT_GT(0, connect_service(new_socket(), "trap"));
	EXPECT_FALSE(poll_events(listener) & POLLIN && accept(listener, NULL, NULL) >= 0);
}

TEST_F(pair, denial_of_messages_is_no_denial_of_listening)
{
	HOST_ADD(.uid = AGENT);
	EXPECT_LE(0, listen_as(AGENT, "one", ANY));
	HOST_ADD(.uid = AGENT, .ceiling = DESTRUCTIVE, .position = 1);
	HOST_ADD(.listen = true);
	EXPECT_EQ(-EACCES, listen_as(AGENT, "two", ANY));
	EXPECT_EQ(3, rule_check(RULE(.uid = AGENT, .listen = true)));
	EXPECT_EQ(1, rule_check(RULE(.uid = AGENT)));
}

TEST_F(pair, rule_on_listening_has_only_a_uid_or_a_cgroup)
{
	static const struct rule bad[] = {
		{ .ceiling = READ_ONLY }, { .rate = 1 }, { .peer = "a" }, { .service = "a" },
		{ .protocol = "a" }, { .method = "a" }, { .target = "a" },
	};

	for_each(row, bad) {
		struct rule rule = *row;

		rule.listen = true;
		EXPECT_TRUE(rule_add(&rule) && control_explained)
			TH_LOG("row %td", row - bad);
	}
}

TEST_HARNESS_MAIN
