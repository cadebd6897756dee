// SPDX-License-Identifier: MIT
/* The MCP mapping, as the rest of the gateway sees it. */
#include "credential.h"
#include "egress.h"
#include "ingress.h"
#include "mapping.h"
#include "mcp_server.h"
#include "url.h"

static void setup(void)
{
	if (settings.paths.count)
		usage_error("on MCP, --to is the server's whole URL, and there is no --allow-path");
	if (settings.command && credential_exists())
		usage_error("a header is for a server at a URL, not for a command");
	/* The server that it starts has its user's rights, and its environment. */
	settings.lends |= !!settings.command;
}

static void load(void)
{
	if (settings.tools)
		mcp_pin_read(&mcp_server_tools, settings.tools);
	if (!settings.ingress)
		mcp_egress_load();
}

static void start(void)
{
	if (settings.stdio) {
		parse_address(settings.to);
		mcp_stdio_start();
	} else if (settings.ingress) {
		ingress_start();
	} else {
		egress_start();
		mcp_egress_report();
	}
}

static void pin(void)
{
	if (settings.to) {
		url_parse(settings.to);
		upstream_setup();
	}
	mcp_egress_load();
	mcp_pin_write(&mcp_server_tools, settings.tools);
}

const struct mapping mcp_mapping = {
	.class = NPAMP_CLASS_MCP,
	.setup = setup,
	.load = load,
	.start = start,
	.pin = pin,
	.request = mcp_request,
	.serve = mcp_egress_serve,
};
