/* SPDX-License-Identifier: MIT */
/* The tools of egress's server: their effects, and which definitions are pinned. */
#ifndef GATEWAY_MCP_TOOLS_H
#define GATEWAY_MCP_TOOLS_H

#include <yyjson.h>

#include "gateway.h"

/* That many names of any length fit in a catalog. */
#define MCP_MAX_TOOLS	16000
#define MCP_HASH_SIZE	32
/* A server may define a tool in one way for each revision of MCP. */
#define MCP_MAX_HASHES	2

/* A parameter that is repeated in the header Mcp-Param-@header. */
struct mcp_parameter {
	char *header;
	char *pointer;		/* to its value in a call, as in RFC 6901 */
};

/**
 * struct mcp_tool - a tool that a server has listed, or that is pinned
 * @name: it has no NUL
 * @number: its place in the set
 * @effect: as pinned, or else the greatest that a server has ever given it
 * @hashes: of its definitions
 * @hash_count: how many
 * @parameters: those of its latest definition that HTTP repeats in headers
 * @parameter_count: how many
 */
struct mcp_tool {
	struct npamp_span name;
	size_t number;
	enum npamp_effect effect;
	unsigned char hashes[MCP_MAX_HASHES][MCP_HASH_SIZE];
	size_t hash_count;
	struct mcp_parameter *parameters;
	size_t parameter_count;
};

/* A set of tools, which only grows.  If it is @pinned, no list changes it. */
struct mcp_tools {
	struct mcp_tool **at;
	size_t count;
	void *by_name;
	bool pinned;
};

struct mcp_tool *mcp_tool_find(const struct mcp_tools *tools, struct npamp_span name);
struct mcp_tool *mcp_tool_add(struct mcp_tools *tools, struct npamp_span name);
bool mcp_tool_has_hash(const struct mcp_tool *tool, const unsigned char *hash);

/*
 * Takes one @definition from a server's list, whose annotations give @effect.
 * Returns its tool, or NULL if the set is pinned and lacks that very definition.
 */
struct mcp_tool *mcp_tool_learn(struct mcp_tools *tools, struct npamp_span name,
				enum npamp_effect effect, yyjson_val *definition);

/* mcp_pin.c: the file of pinned tools.  Both die on failure. */
void mcp_pin_read(struct mcp_tools *tools, const char *path);
/* To standard output if @path is NULL.  An effect that the file corrects is kept. */
void mcp_pin_write(struct mcp_tools *tools, const char *path);

#endif
