// SPDX-License-Identifier: MIT
/* npampctl stats */
#include <sys/param.h>

#include "json.h"
#include "npampctl.h"
#include "output.h"
#include "stats.h"

#define METRIC_SIZE	64

static const struct counter {
	const char *name, *help;
} counters[NPAMP_A_STATS_MAX + 1] = {
	[NPAMP_A_STATS_SOCKETS] = { "sockets", "Sockets that exist." },
	[NPAMP_A_STATS_ASSOCIATIONS] = { "associations", "Associations that exist." },
	[NPAMP_A_STATS_EXCHANGES] = { "exchanges", "Exchanges that exist." },
	[NPAMP_A_STATS_BUFFERS] = { "buffers", "Message buffers that exist." },
	[NPAMP_A_STATS_REQUESTS] = { "requests", "Requests carried." },
	[NPAMP_A_STATS_RESPONSES] = { "responses", "Responses carried." },
	[NPAMP_A_STATS_NOTIFICATIONS] = { "notifications", "Notifications carried." },
	[NPAMP_A_STATS_ERRORS] = { "errors", "Errors carried." },
	[NPAMP_A_STATS_EVENTS] = { "events", "Stream events carried." },
	[NPAMP_A_STATS_ENDS] = { "ends", "Stream ends carried." },
	[NPAMP_A_STATS_CANCELS] = { "cancels", "Cancels carried." },
	[NPAMP_A_STATS_RESUMES] = { "resumes", "Resumes carried." },
	[NPAMP_A_STATS_PAYLOAD_BYTES] = { "payload_bytes", "Payload octets carried." },
	[NPAMP_A_STATS_DEADLINES] = { "deadlines", "Exchanges whose deadline passed." },
	[NPAMP_A_STATS_ABORTS] = { "aborts", "Exchanges that the kernel ended." },
	[NPAMP_A_STATS_DISCARDS] = { "discards", "Messages cancelled, withdrawn or unmatched." },
	[NPAMP_A_STATS_FRAMES_DROPPED] = { "frames_dropped", "Frames not carried, or forged." },
	[NPAMP_A_STATS_HANDSHAKES] = { "handshakes", "Handshakes completed." },
	[NPAMP_A_STATS_HANDSHAKE_FAILURES] = { "handshake_failures", "Failed handshakes." },
	[NPAMP_A_STATS_KEY_UPDATES] = { "key_updates", "Key updates, sent and received." },
	[NPAMP_A_STATS_RATCHET_STEPS] = { "ratchet_steps", "Ratchet steps, sent and received." },
	[NPAMP_A_STATS_REKEMS] = { "rekems", "New key exchanges, asked for and answered." },
};

/* With --json, the document, and the object in it that takes the next counters. */
static yyjson_mut_doc *json;
static yyjson_mut_val *json_group;

/* JSON shows a counter's @group by nesting, and the table by a prefix. */
static void put_counter(const char *group, const char *name, __u64 value)
{
	char text[64];

	if (json_output) {
		yyjson_mut_obj_add_uint(json, json_group, name, value);
	} else {
		snprintf(text, sizeof(text), "%s%s", group, name);
		cell_text(text);
		cell_number(value);
	}
}

static void put_counters(struct nlmsghdr *reply)
{
	struct nlattr *attrs[NPAMP_A_STATS_MAX + 1];

	netlink_parse(reply, attrs);
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
		if (counters[i].name && attrs[i])
			put_counter("", counters[i].name, netlink_number(attrs[i]));
}

/* The last of @counts is for the reasons of a newer module. */
static void read_refusals(struct nlmsghdr *reply, __u64 counts[__NPAMP_R_COUNT + 1])
{
	struct nlattr *nest, *attrs[NPAMP_A_REFUSALS_MAX + 1];
	unsigned int reason;
	int rest;

	netlink_for_each(nest, reply, rest) {
		if (nla_type(nest) != NPAMP_A_STATS_REFUSALS)
			continue;
		nla_parse_nested(attrs, NPAMP_A_REFUSALS_MAX, nest, NULL);
		reason = netlink_number(attrs[NPAMP_A_REFUSALS_REASON]);
		counts[MIN(reason, __NPAMP_R_COUNT)] +=
			netlink_number(attrs[NPAMP_A_REFUSALS_COUNT]);
	}
}

static void put_refusals(struct nlmsghdr *reply)
{
	__u64 counts[__NPAMP_R_COUNT + 1] = {};

	read_refusals(reply, counts);
	for (size_t reason = 0; reason < ARRAY_SIZE(counts); reason++)
		if (counts[reason])
			put_counter("refusals.", npamp_reason_name(reason), counts[reason]);
}

/* Every reason is there from the start, or rate() would miss its first refusal. */
static int stats_prometheus(struct nlmsghdr *reply, void *unused)
{
	struct nlattr *attrs[NPAMP_A_STATS_MAX + 1];
	__u64 counts[__NPAMP_R_COUNT + 1] = {};
	char name[METRIC_SIZE];

	netlink_parse(reply, attrs);
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++) {
		bool gauge = i <= NPAMP_A_STATS_BUFFERS;

		if (!counters[i].name || !attrs[i])
			continue;
		snprintf(name, sizeof(name), "%s%s", counters[i].name, gauge ? "" : "_total");
		describe_metric(name, gauge ? "gauge" : "counter", counters[i].help);
		printf("npamp_%s %llu\n", name, netlink_number(attrs[i]));
	}
	read_refusals(reply, counts);
	describe_metric("refusals_total", "counter", "Refusals, by reason.");
	for (size_t reason = NPAMP_R_NONE + 1; reason < ARRAY_SIZE(counts); reason++)
		printf("npamp_refusals_total{reason=\"%s\"} %llu\n", npamp_reason_name(reason),
		       counts[reason]);
	return 0;
}

static int stats_json(struct nlmsghdr *reply, void *unused)
{
	yyjson_mut_val *root;

	json = json_begin();
	root = must(yyjson_mut_obj(json));
	json_group = root;
	put_counters(reply);
	json_group = must(yyjson_mut_obj_add_obj(json, root, "refusals"));
	put_refusals(reply);
	json_end(root);
	return 0;
}

static int stats_table(struct nlmsghdr *reply, void *unused)
{
	static const char *const columns[] = { "counter", "value", NULL };

	table_begin(columns);
	put_counters(reply);
	put_refusals(reply);
	table_end();
	return 0;
}

static int stats_show(int argc, char **argv)
{
	static const struct option options[] = { { "prometheus", no_argument, NULL, 'p' }, {} };
	netlink_reply_fn *show = stats_table;

	while (next_option(argc, argv, options) != -1)
		show = stats_prometheus;
	operands(argc, argv, 0, 0);
	if (json_output && show == stats_prometheus)
		usage_error("choose either --json or --prometheus");
	kernel_talk(kernel_request(NPAMP_CMD_STATS_GET, 0), json_output ? stats_json : show, NULL);
	if (show == stats_prometheus)
		print_service_metrics();
	return 0;
}

COMMAND(stats) = {
	.name = "stats",
	.summary = "show the counters",
	.help =
	"Usage: npampctl stats [--json | --prometheus]\n"
	"\n"
	"Sockets, associations, exchanges and buffers are those that exist now.\n"
	"The rest count from the creation of the network namespace, and refusals\n"
	"are listed by reason.  --prometheus adds each listening service's calls, by\n"
	"outcome, and a histogram of the time that they took.\n"
	"\n"
	"Examples:\n"
	"  npampctl stats --json\n"
	"  npampctl stats --prometheus >npamp.new && mv npamp.new npamp.prom\n",
	.verbs = (const struct verb[]){ { "show", stats_show }, {} },
	.run = stats_show,
};
