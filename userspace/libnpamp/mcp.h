/* SPDX-License-Identifier: MIT */
#ifndef NPAMP_MCP_H
#define NPAMP_MCP_H

#include "jsonrpc.h"

/* mcp_message.c */
extern const struct jsonrpc_dialect mcp_dialect;

#endif
