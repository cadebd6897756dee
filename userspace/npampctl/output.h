/* SPDX-License-Identifier: MIT */
/* Listings: an aligned table, or with --json an array of objects. */
#ifndef NPAMPCTL_OUTPUT_H
#define NPAMPCTL_OUTPUT_H

#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <yajl/yajl_gen.h>

struct nlattr;
struct nlmsghdr;

extern bool json_output;

/*
 * @columns ends with NULL.  Each is a JSON key and, in capitals, a heading.
 * Then give every row one cell for each column, in order.
 */
void table_begin(const char *const *columns);
void table_end(void);

/* NULL is "-" in a table and null in JSON. */
void cell_text(const char *text);
void cell_octets(const void *text, size_t len);
void cell_number(__u64 number);
/* The same number in JSON, and 0x0011 in a table. */
void cell_hex(__u64 number);
void cell_bool(bool value);
void cell_list(const char *const *items, size_t count);
/* From netlink attributes, which may be absent. */
void cell_attr_text(const struct nlattr *attr);
/* Every string attribute of this type. */
void cell_attr_list(struct nlmsghdr *reply, int type);
void cell_attr_number(const struct nlattr *attr);
void cell_attr_address(const struct nlattr *attr);

/* For JSON that is not a table: one document on one line. */
yajl_gen json_begin(void);
void json_text(const char *text);
void json_number(__u64 number);
void json_end(void);

/* Dies if standard output could not be written. */
void flush_output(void);

#endif
