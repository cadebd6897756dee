/* SPDX-License-Identifier: MIT */
/* Listings: an aligned table, or with --json an array of objects. */
#ifndef NPAMPCTL_OUTPUT_H
#define NPAMPCTL_OUTPUT_H

#include <npamp.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>

struct nlattr;
struct nlmsghdr;

extern bool json_output, wide_output;

/* A column that a table has only with --wide.  JSON has them all. */
#define WIDE(name)	"+" name

/*
 * @columns ends with NULL.  Each is a JSON key and, in capitals, a heading.
 * Then give every row one cell for each column, in order.  Nothing is printed
 * before the end.
 */
void table_begin(const char *const *columns);
void table_end(void);

/*
 * One row by itself, on one line: a JSON object, or the key=value of each cell
 * that is not NULL.  @event, unless it is NULL, comes first.
 */
void row_begin(const char *event, const char *const *columns);
void row_end(void);

/* NULL is "-" in a table and null in JSON. */
void cell_text(const char *text);
void cell_octets(const void *text, size_t len);
void cell_number(__u64 number);
/* The same number in JSON, and 0x0011 in a table. */
void cell_hex(__u64 number);
/* Nanoseconds since 1970: RFC 3339 in UTC for JSON, and local time for people. */
void cell_time(__u64 ns);
void cell_bool(bool value);
void cell_list(const char *const *items, size_t count);
/* From netlink attributes, which may be absent. */
void cell_attr_text(const struct nlattr *attr);
/* Every string attribute of this type. */
void cell_attr_list(struct nlmsghdr *reply, int type);
void cell_attr_octets(const struct nlattr *attr);
void cell_attr_effect(const struct nlattr *attr);
/* The word for a number, out of @count. */
void cell_attr_name(const struct nlattr *attr, const char *const *names, size_t count);
void cell_attr_number(const struct nlattr *attr);
void cell_attr_address(const struct nlattr *attr);
/* A service's name, which the kernel gives without its "@". */
void cell_attr_service(const struct nlattr *attr);

/* Dies if standard output could not be written. */
void flush_output(void);
/* To standard output at once; @as_line ends it with a newline if it has none. */
void print_payload(struct npamp_span payload, bool as_line);

#endif
