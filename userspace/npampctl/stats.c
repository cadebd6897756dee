// SPDX-License-Identifier: MIT
/* npampctl stats */
#include "npampctl.h"
#include "output.h"

static const char *const counters[NPAMP_A_STATS_MAX + 1] = {
	[NPAMP_A_STATS_SOCKETS] = "sockets",
	[NPAMP_A_STATS_ASSOCIATIONS] = "associations",
	[NPAMP_A_STATS_EXCHANGES] = "exchanges",
	[NPAMP_A_STATS_BUFFERS] = "buffers",
	[NPAMP_A_STATS_REQUESTS] = "requests",
	[NPAMP_A_STATS_RESPONSES] = "responses",
	[NPAMP_A_STATS_NOTIFICATIONS] = "notifications",
	[NPAMP_A_STATS_ERRORS] = "errors",
	[NPAMP_A_STATS_EVENTS] = "events",
	[NPAMP_A_STATS_ENDS] = "ends",
	[NPAMP_A_STATS_CANCELS] = "cancels",
	[NPAMP_A_STATS_RESUMES] = "resumes",
	[NPAMP_A_STATS_PAYLOAD_BYTES] = "payload_bytes",
	[NPAMP_A_STATS_DEADLINES] = "deadlines",
	[NPAMP_A_STATS_ABORTS] = "aborts",
	[NPAMP_A_STATS_DISCARDS] = "discards",
	[NPAMP_A_STATS_FRAMES_DROPPED] = "frames_dropped",
	[NPAMP_A_STATS_HANDSHAKES] = "handshakes",
	[NPAMP_A_STATS_HANDSHAKE_FAILURES] = "handshake_failures",
	[NPAMP_A_STATS_KEY_UPDATES] = "key_updates",
};

/* JSON shows a counter's @group by nesting, and the table by a prefix. */
static void put_counter(const char *group, const char *name,
			const struct nlattr *value)
{
	char text[64];

	if (json_output) {
		json_text(name);
		json_number(netlink_number(value));
	} else {
		snprintf(text, sizeof(text), "%s%s", group, name);
		cell_text(text);
		cell_attr_number(value);
	}
}

static void put_counters(struct nlmsghdr *reply)
{
	struct nlattr *attrs[NPAMP_A_STATS_MAX + 1];

	netlink_parse(reply, attrs);
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
		if (counters[i] && attrs[i])
			put_counter("", counters[i], attrs[i]);
}

static void put_refusals(struct nlmsghdr *reply)
{
	struct nlattr *nest, *attrs[NPAMP_A_REFUSALS_MAX + 1];
	unsigned int reason;
	int rest;

	netlink_for_each(nest, reply, rest) {
		if (nla_type(nest) != NPAMP_A_STATS_REFUSALS)
			continue;
		nla_parse_nested(attrs, NPAMP_A_REFUSALS_MAX, nest, NULL);
		reason = netlink_number(attrs[NPAMP_A_REFUSALS_REASON]);
		put_counter("refusals.", npamp_reason_name(reason),
			    attrs[NPAMP_A_REFUSALS_COUNT]);
	}
}

static int stats_json(struct nlmsghdr *reply, void *unused)
{
	yajl_gen json = json_begin();

	yajl_gen_map_open(json);
	put_counters(reply);
	json_text("refusals");
	yajl_gen_map_open(json);
	put_refusals(reply);
	yajl_gen_map_close(json);
	yajl_gen_map_close(json);
	json_end();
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
	next_option(argc, argv, NULL);
	operands(argc, argv, 0, 0);
	kernel_talk(kernel_request(NPAMP_CMD_STATS_GET, 0),
		    json_output ? stats_json : stats_table, NULL);
	return 0;
}

COMMAND(stats) = {
	.name = "stats",
	.summary = "show the counters",
	.help =
	"Usage: npampctl stats [--json]\n"
	"\n"
	"Sockets, associations, exchanges and buffers are those that exist now.\n"
	"The rest count from the creation of the network namespace, and refusals\n"
	"are listed by reason.\n"
	"\n"
	"Example:\n"
	"  npampctl stats --json\n",
	.verbs = (const struct verb[]){ { "show", stats_show }, {} },
	.run = stats_show,
};
