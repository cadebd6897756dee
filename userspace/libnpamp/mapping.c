// SPDX-License-Identifier: MIT
/* Which functions serve which class. */
#include "mapping.h"

static const struct mapping_ops *const table[__NPAMP_CLASS_COUNT] = {
	[NPAMP_CLASS_OPAQUE] = &bare_ops,
	[NPAMP_CLASS_STREAM] = &bare_ops,
	[NPAMP_CLASS_HTTP] = &http_ops,
	[NPAMP_CLASS_NLIP] = &nlip_ops,
	[NPAMP_CLASS_LMOS] = &lmos_ops,
	[NPAMP_CLASS_JSONRPC] = &jsonrpc_ops,
	[NPAMP_CLASS_MCP] = &mcp_ops,
};

const struct mapping_ops *mapping_ops_of(unsigned int class)
{
	return class < __NPAMP_CLASS_COUNT ? table[class] : NULL;
}

__u32 mapping_promises(void)
{
	__u32 flags = 0;

	for (unsigned int class = 0; class < __NPAMP_CLASS_COUNT; class++)
		if (table[class] && (npamp_mapping_of(class)->flags & NPAMP_MAPPING_CHECKED))
			flags |= NPAMP_PROTOCOL_CHECKS(class);
	return flags;
}
