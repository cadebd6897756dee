// SPDX-License-Identifier: GPL-2.0
/* Traffic on both transports for NPAMP_SOAK seconds, while it is disturbed in every way. */
/* This program needs both CPUs. */
#define LOCAL_ONLY
#include "lib/fixture.h"

#include "lib/listing.h"
#include "lib/pipeline.h"
#include "lib/rule.h"

#define PASSING	0x30

static const struct player {
	const char *name;
	bool (*play)(struct round *round);
	bool remote;
	int steps;
	bool sandboxed;
} players[] = {
	{ "batches on one host", pipeline_play, false, 20000 },
	{ "batches between hosts", pipeline_play, true, 10000 },
	{ "the model on one host", model_play, false, 1000 },
	{ "the model between hosts", model_play, true, 1000 },
	{ "the model from a sandbox", model_play, false, 1000, .sandboxed = true },
};

/* Each list of rules begins with this one. */
#define FORBIDDING	{ .protocol = "lmos", .target = FORBIDDEN_ACTION }

static int sandbox;

static struct {
	atomic_bool finished;
	atomic_long exchanges[ARRAY_SIZE(players)], kills[ARRAY_SIZE(players)];
} *shared;

/* A disturbance may spoil any step of this. */
static bool try_connecting(const struct player *player, bool passing)
{
	struct sockaddr_npamp address = inet_address("127.0.0.1", 0);
	socklen_t size = sizeof(address);
	int listener = new_socket();

	if (!player->remote) {
		address = service("");
		sprintf(address.snp_service, "soak-%td", player - players);
	}
	if (player->sandboxed)
		address = service("exposed");
	close(client);
	close(server);
	client = player->sandboxed ? inside(sandbox, new_socket()) : new_socket();
	server = -1;
	if (!(passing && (add_protocol(listener, "passing", 0) ||
			  add_protocol(client, "passing", 0))) &&
	    configure(listener, RPC_CHECKER) && configure(client, RPC_CHECKER) &&
	    !set_timeout(listener, SO_RCVTIMEO, 10000) &&
	    !bind(listener, (void *)&address, size) && !listen(listener, 1) &&
	    !getsockname(listener, (void *)&address, &size) &&
	    !connect(client, (void *)&address, size))
		server = accept(listener, NULL, NULL);
	close(listener);
	return server >= 0 && !set_timeout(server, SO_RCVTIMEO, PATIENCE_MS);
}

static bool play(const struct player *player)
{
	unsigned int random = test_seed() + player - players;

	while (!shared->finished) {
		struct round round = { rand_r(&random), 1 + rand_r(&random) % player->steps, true };
		bool passing = player->play == pipeline_play && round.seed % 2;

		round.forbids = true;
		if (!try_connecting(player, passing)) {
			nap_ms(100);
			continue;
		}
		if (!player->play(&round))
			return complain("%s, with seed %u", player->name, round.seed);
		shared->exchanges[player - players] += round.exchanges;
		shared->kills[player - players]++;
	}
	return true;
}

static bool change_rules(void)
{
	static const struct rule rules[] = {
		FORBIDDING,
		{ .rate = 50, .seconds = 1 },
		{ .target = "move", .ceiling = DESTRUCTIVE },
	};
	int error = rules_replace(rules, ARRAY_SIZE(rules)) ?:
		    rule_add(RULE(.cgroup = "/", .ceiling = READ_ONLY)) ?:
		    inside(sandbox, rule_add(RULE(.rate = 20, .seconds = 1)));

	nap_ms(100);
	return !error && !rules_replace(rules, 1) && !inside(sandbox, rule_del(1));
}

static bool renew_exposure(void)
{
	return !unexpose(sandbox, "exposed") && !expose(sandbox, "exposed", 0);
}

/* A monitor comes while calls are open, and goes while others are. */
static bool audit(void)
{
	struct nl_sock *monitor = monitor_attach(true);
	bool heard = monitor && eventually(monitor_has(monitor, NPAMP_CMD_CALL_DONE));

	nl_socket_free(monitor);
	return heard;
}

static bool renew_agreement(void)
{
	agreement_del("passing");
	return !agreement_add("passing", PASSING, NPAMP_CLASS_OPAQUE);
}

static bool list_everything(void)
{
	return !control_dump(NPAMP_CMD_SOCKET_GET, NULL, NULL) &&
	       !control_dump(NPAMP_CMD_EXCHANGE_GET, NULL, NULL) &&
	       !control_dump(NPAMP_CMD_SERVICE_GET, NULL, NULL) &&
	       !control_dump(NPAMP_CMD_CATALOG_GET, NULL, NULL) &&
	       !control_dump(NPAMP_CMD_REFUSAL_GET, NULL, NULL);
}

static bool rekey(void)
{
	return !control_send(control_request(NPAMP_CMD_REKEY, 0), NULL, NULL);
}

static bool stall_link(void)
{
	return shell("ip link set lo down; sleep 0.5; ip link set lo up");
}

static bool reset_connections(void)
{
	return shell("ss -HKt state established >/dev/null");
}

/* In the other generation. */
static bool restart_daemon(void)
{
	static int restarts;

	daemon_stop(SIGKILL);
	return daemon_start_own_peer(3 - restarts++ % 2);
}

static const struct {
	const char *name;
	bool (*act)(void);
} disturbances[] = {
	{ "rule changes", change_rules },
	{ "agreements deleted", renew_agreement },
	{ "exposures taken away", renew_exposure },
	{ "audits", audit },
	{ "listings", list_everything },
	{ "ratchet rounds", rekey },
	{ "links stalled", stall_link },
	{ "connections reset", reset_connections },
	{ "daemons killed", restart_daemon },
};

static bool everyone_has_played(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(players); i++)
		if (!shared->exchanges[i])
			return false;
	return true;
}

TEST_F_TIMEOUT(pair, every_request_has_one_outcome, 7 * 86400)
{
	time_t end = time(NULL) + atoi(getenv("NPAMP_SOAK") ?: "10");
	pid_t children[ARRAY_SIZE(players)];
	unsigned int random = test_seed();
	long total = 0, rounds = 0;

	shared = shared_zeros(sizeof(*shared));
	CLOSE(client);
	CLOSE(server);
	MUST(restart_daemon() && renew_agreement() && rpc_agreements_add());
	sandbox = namespace_new();
	ASSERT_EQ(0, expose(sandbox, "exposed", 0) ?: rule_add(&(struct rule)FORBIDDING));
	for (size_t i = 0; i < ARRAY_SIZE(players); i++) {
		children[i] = fork();
		if (!children[i])
			_exit(!play(&players[i]));
	}

	MUST(eventually(everyone_has_played()));
	do {
		for_each(disturbance, disturbances) {
			nap_ms(rand_r(&random) % 1500);
			EXPECT_ROW(disturbance->name, disturbance->act());
		}
		rounds++;
	} while (time(NULL) < end);
	shared->finished = true;

	for (size_t i = 0; i < ARRAY_SIZE(players); i++) {
		EXPECT_TRUE(child_passed(children[i]));
		ksft_print_msg("%s: %ld exchanges, %ld kills\n", players[i].name,
			       shared->exchanges[i], shared->kills[i]);
		total += shared->exchanges[i];
	}
	ksft_print_msg("%ld exchanges, and each disturbance %ld times\n", total, rounds);
}

TEST_HARNESS_MAIN
