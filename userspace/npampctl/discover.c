// SPDX-License-Identifier: MIT
/* npampctl discover: the part of a service's catalog that the caller may use. */
#include "endpoint.h"
#include "output.h"

static const char *kind_name(const struct npamp_mapping *mapping, unsigned int kind)
{
	if (kind == NPAMP_TARGET_ACTION)
		return mapping->carriage == NPAMP_CARRIAGE_JSONRPC ? "tool" : "action";
	return kind == NPAMP_TARGET_PROPERTY ? "property" : "event";
}

static int discover_run(int argc, char **argv)
{
	enum { PROTO, WAIT, OPTIONS };
	static const struct option own[] = {
		{ "proto", required_argument, NULL, PROTO },
		{ "wait", required_argument, NULL, WAIT },
		{}
	};
	static const char *const columns[] = { "target", "kind", "effect", NULL };
	const struct npamp_target *target = NULL;
	const struct npamp_mapping *mapping;
	const struct npamp_catalog *catalog;
	const char *values[OPTIONS] = {};
	struct npamp_options options = {};
	struct sockaddr_npamp parsed;
	struct npamp_failure why;
	struct npamp_conn *conn;
	__u64 wait_ms, deadline;
	const char *address;

	take_options(argc, argv, own, values);
	address = *operands(argc, argv, 1, 1);
	parsed = parse_address(address);
	options.protocol = values[PROTO];
	if (!options.protocol)
		usage_error("discover needs --proto, such as lmos or mcp");
	wait_ms = values[WAIT] ? parse_milliseconds("--wait", values[WAIT]) : 0;

	mapping = find_mapping(&options);
	conn = connect_to(address, &options, wait_ms, 0, &deadline);
	if (npamp_discover(conn, &catalog, &why))
		die("%s", why.text);
	if (!catalog)
		die("%s has published no catalog of actions or tools%s", address,
		    parsed.snp_type == NPAMP_ADDR_SERVICE ? "" : ", or its host does not answer");

	table_begin(columns);
	while ((target = npamp_catalog_next(catalog, target))) {
		cell_octets(target->name, target->name_len);
		cell_text(kind_name(mapping, target->kind));
		cell_text(npamp_effect_name(target->effect));
	}
	table_end();
	npamp_close(conn);
	return 0;
}

COMMAND(discover) = {
	.name = "discover",
	.summary = "list what a service offers to you",
	.help =
	"Usage: npampctl discover ADDRESS --proto NAME [--wait SECONDS] [--json]\n"
	"\n"
	"Lists the actions, properties, events or tools of a service, each with its\n"
	"effect.  Those that a rule or the service's ceiling keeps from you are left out.\n"
	"\n"
	"  --wait SECONDS    for the service to appear (not at all)\n"
	"\n"
	"Examples:\n"
	"  npampctl discover @lamp --proto lmos\n"
	"  npampctl discover npamp://192.0.2.2:7000 --proto mcp --json\n",
	.run = discover_run,
};
