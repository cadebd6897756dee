// SPDX-License-Identifier: MIT
/*
 * What the operator's features cost at scale.  Here the baseline is AF_NPAMP
 * too: without the feature, or with a tenth of the exchanges.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include <netlink/socket.h>

#include "../kernel/lib/catalog.h"
#include "../kernel/lib/listing.h"
#include "../kernel/lib/rule.h"
#include "../kernel/lib/sandbox.h"
#include "../kernel/lib/util.h"
#include "bench.h"

#define RULES		10000
#define BATCH		64
#define PAYLOAD		256
#define ROOM		(BATCH * (PAYLOAD + 128))
#define PER_ASSOCIATION	50000

static const char *const methods[] = {
	"readProperty", "writeProperty", "invokeAction", "queryAction",
};

/* Every kind of match, on each method that is sent.  Only the last rule matches. */
static void load_rules(void)
{
	FILE *apply = popen("{ npampctl save; cat; } | npampctl apply -", "w");

	require(apply);
	for (int i = 1; i < RULES; i++) {
		static const char *const matches[] = {
			"--uid ", "--cgroup /system.slice/agent-", "--service @service-",
			"--peer peer-", "--proto protocol-", "--method method-",
		};

		fprintf(apply, "policy add %s%d", matches[i % 6], i);
		if (i % 6 < 5 && i % 7 < 4)
			fprintf(apply, " --method %s", methods[i % 7]);
		fputs(" --deny\n", apply);
	}
	fputs("policy add --uid 0 --max-effect non_idempotent_write\n", apply);
	require(!pclose(apply));
}

struct traffic {
	int batch;
	struct nl_sock *monitor;
	__u64 requests[ROOM / 8], responses[ROOM / 8], in[ROOM / 8];
	size_t request_size[BATCH], response_size;
};

/* Reads @count records of that kind, and has each response answer one. */
static void take(struct traffic *traffic, int fd, int kind, int count)
{
	ssize_t size = recv(fd, traffic->in, ROOM, 0);
	char *at = (char *)traffic->in;

	for (int i = 0; i < count; i++) {
		struct npamp_record *response = (void *)traffic->responses +
						i * traffic->response_size;
		const struct npamp_record *record = (void *)at;

		require(record->kind == kind);
		response->handle = record->handle;
		at += NPAMP_ALIGN(record->len);
	}
	require(at == (char *)traffic->in + size);
}

static void read_audit(struct traffic *traffic)
{
	int fd = nl_socket_get_fd(traffic->monitor);

	for (int i = 0; i < traffic->batch; i++)
		require(recv(fd, traffic->in, ROOM, MSG_DONTWAIT) > 0);
}

/* One process plays both ends, so that no wake-up hides the cost of the rules. */
static void exchange(void *state, long count)
{
	struct traffic *traffic = state;
	size_t answers = traffic->batch * traffic->response_size;
	char *next = NULL;

	for (long done = 0; done < count; done += traffic->batch) {
		size_t size = 0;

		if (!(done % BATCH))
			next = (char *)traffic->requests;
		for (int i = 0; i < traffic->batch; i++)
			size += traffic->request_size[done % BATCH + i];
		require(send(client, next, size, 0) == size);
		next += size;
		take(traffic, server, NPAMP_REQUEST, traffic->batch);
		require(send(server, traffic->responses, answers, 0) == answers);
		take(traffic, client, NPAMP_RESPONSE, traffic->batch);
		if (traffic->monitor)
			read_audit(traffic);
	}
}

static struct traffic load;

/* With @targets, the requests invoke that many different actions of the catalog. */
static double cost_on_pair(int batch, int targets)
{
	char *request = (char *)load.requests, *response = (char *)load.responses;
	const void *data = noise(PAYLOAD, 1);

	load.batch = batch;
	for (int i = 0; i < BATCH; i++) {
		struct msg *msg = MSG(REQUEST, .method = methods[i % 4], .data = data,
				      .size = PAYLOAD, .label = NON_IDEMPOTENT);
		char name[16];

		if (targets) {
			sprintf(name, "t%d", RULES - 1 - i % targets * 131);
			msg->method = "invokeAction";
			msg->scope = name;
		}
		load.request_size[i] = record_build(request, msg);
		load.response_size =
			record_build(response, MSG(RESPONSE, .method = "actionStatus",
						   .data = data, .size = PAYLOAD));
		request += load.request_size[i];
		response += load.response_size;
	}
	return bench_time(exchange, NULL, &load, 8192);
}

static void connect_pair(void)
{
	require(pair_connect(END(.only = "lmos"),
			     END(.only = "lmos", .ceiling = DESTRUCTIVE, .checks = true)));
}

static double without_rules(const void *batch)
{
	connect_pair();
	return cost_on_pair(*(const int *)batch, 0);
}

static double with_scopes(const void *batch)
{
	connect_pair();
	return cost_on_pair(*(const int *)batch, BATCH);
}

/* A rule for each target of the catalog, a denial of the rest, and a rate that is never met. */
static double with_targets(const void *batch)
{
	static struct rule rules[RULES + 2] = { { .rate = 1000000, .seconds = 1 } };
	static char names[RULES][8];
	double cost;

	for (int i = 0; i < RULES; i++) {
		sprintf(names[i], "t%d", i);
		rules[1 + i] = *RULE(.target = names[i], .ceiling = NON_IDEMPOTENT);
	}
	connect_pair();
	require(!rules_replace(rules, RULES + 2));
	require(!publish_many(server, "lmos", RULES, NON_IDEMPOTENT));
	cost = cost_on_pair(*(const int *)batch, BATCH);
	require(refused(client, NPAMP_R_RULE_DENIED,
			MSG(REQUEST, .method = "invokeAction", .label = READ_ONLY)));
	return cost;
}

static double from_a_sandbox(const void *batch)
{
	require(enter_namespace(&exposed_transport));
	return without_rules(batch);
}

/* The monitor's reading is counted too. */
static double with_audit(const void *batch)
{
	load.monitor = monitor_attach(true);
	require(load.monitor);
	require(!set_option(nl_socket_get_fd(load.monitor), SOL_SOCKET, SO_RCVBUFFORCE, 4 << 20));
	connect_pair();
	while (monitor_next(load.monitor))
		;
	return cost_on_pair(*(const int *)batch, 0);
}

static double after_audit(const void *batch)
{
	struct nl_sock *monitor = monitor_attach(true);

	require(monitor);
	nl_socket_free(monitor);
	return without_rules(batch);
}

static double with_rules(const void *batch)
{
	double cost;

	load_rules();
	cost = without_rules(batch);
	require(refused(client, NPAMP_R_RULE_CEILING, MSG(REQUEST, .method = "invokeAction")));
	return cost;
}

/* Not by the clock, which would count the wait for the program's files. */
static double children_cpu_ns(void)
{
	struct rusage usage;

	require(!getrusage(RUSAGE_CHILDREN, &usage));
	return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1e9 +
	       (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1e3;
}

/* Returns what it cost npampctl and the kernel. */
static double list_exchanges(long count)
{
	double before = children_cpu_ns();
	FILE *listing = popen("npampctl exchanges", "r");
	char line[256];

	require(listing && fgets(line, sizeof(line), listing));
	while (fgets(line, sizeof(line), listing))
		count--;
	require(!pclose(listing) && !count);
	return children_cpu_ns() - before;
}

/* The cost of each exchange that npampctl lists. */
static double listing_of(int total)
{
	double start_up;

	list_exchanges(0);
	start_up = list_exchanges(0);
	for (int left = total; left > 0; left -= PER_ASSOCIATION) {
		int count = left < PER_ASSOCIATION ? left : PER_ASSOCIATION;

		/* The earlier pair stays open. */
		client = -1;
		server = -1;
		require(pair_connect(ANY, ANY) && open_many(count - count % 128));
		for (int i = 0; i < count % 128; i++)
			require(opened(MSG(REQUEST)));
	}
	return (list_exchanges(total) - start_up) / total;
}

static double long_listing(const void *unused)
{
	return listing_of(100000);
}

static double short_listing(const void *unused)
{
	return listing_of(10000);
}

const struct bench_case bench_cases[] = {
	{ "policy-10000", with_rules, without_rules, .arg = &(const int){ BATCH } },
	{ "policy-10000-single", with_rules, without_rules, .arg = &(const int){ 1 } },
	{ "policy-targets", with_targets, with_scopes, .arg = &(const int){ BATCH } },
	{ "policy-targets-single", with_targets, with_scopes, .arg = &(const int){ 1 } },
	{ "exposed", from_a_sandbox, without_rules, .arg = &(const int){ BATCH } },
	{ "exposed-single", from_a_sandbox, without_rules, .arg = &(const int){ 1 } },
	{ "audit-unheard", after_audit, without_rules, .arg = &(const int){ BATCH } },
	{ "audit-heard", with_audit, without_rules, .arg = &(const int){ BATCH } },
	{ "listing-100000", long_listing, short_listing },
	{ }
};
