// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <libsmartcols/libsmartcols.h>
#include <time.h>

#include "json.h"
#include "npampctl.h"
#include "output.h"
#include "quoting.h"

#define DIGITS_SIZE	24

bool json_output, wide_output;

static struct {
	const char *const *columns;
	size_t column;			/* of the next cell */
	bool one_row;
	struct libscols_table *text;	/* unused for JSON and for one row */
	struct libscols_line *line;
	yyjson_mut_doc *json;
	yyjson_mut_val *rows, *row;
} table;

void flush_output(void)
{
	if (fflush(stdout) || ferror(stdout))
		die("cannot write the output: %m");
}

static const char *column_name(const char *column)
{
	return column + (*column == '+');
}

/* Returns the name of the column that it leaves. */
static const char *advance_column(void)
{
	const char *column = table.columns[table.column++];

	if (!table.columns[table.column])
		table.column = 0;
	return column_name(column);
}

static void text_cell(const char *text, size_t len)
{
	size_t column = table.column;
	const char *name = advance_column();

	if (!table.one_row) {
		if (!column)
			table.line = must(scols_table_new_line(table.text, NULL));
		scols_line_refer_data(table.line, column,
				      len ? text_escape(text, len) : must(strdup("-")));
	} else if (text) {
		printf(" %s=", name);
		quote_word(stdout, text, len);
	}
}

static void json_cell(yyjson_mut_val *value)
{
	if (!table.column && !table.one_row)
		table.row = must(yyjson_mut_arr_add_obj(table.json, table.rows));
	yyjson_mut_obj_add(table.row, must(yyjson_mut_str(table.json, advance_column())),
			   must(value));
}

static void table_reset(const char *const *columns)
{
	scols_unref_table(table.text);
	memset(&table, 0, sizeof(table));
	table.columns = columns;
	if (json_output)
		table.json = json_begin();
}

static void add_heading(const char *column)
{
	bool hidden = *column == '+' && !wide_output;
	char *heading = must(strdup(column_name(column)));

	for (char *c = heading; *c; c++)
		*c = *c == '_' ? '-' : toupper((unsigned char)*c);
	must(scols_table_new_column(table.text, heading, 0, hidden ? SCOLS_FL_HIDDEN : 0));
	free(heading);
}

void table_begin(const char *const *columns)
{
	table_reset(columns);
	if (json_output) {
		table.rows = must(yyjson_mut_arr(table.json));
		return;
	}
	table.text = must(scols_new_table());
	scols_table_set_column_separator(table.text, "  ");
	/* The cells are escaped already, and a narrow terminal must not cut them. */
	scols_table_enable_noencoding(table.text, true);
	scols_table_set_termforce(table.text, SCOLS_TERMFORCE_NEVER);
	while (*columns)
		add_heading(*columns++);
}

/* libsmartcols prints no headings over an empty table, so they become its one line. */
static void demote_headings(void)
{
	scols_table_enable_noheadings(table.text, true);
	for (size_t i = 0; table.columns[i]; i++) {
		struct libscols_column *column = scols_table_get_column(table.text, i);

		cell_text(scols_cell_get_data(scols_column_get_header(column)));
	}
}

void table_end(void)
{
	if (json_output) {
		json_end(table.rows);
		return;
	}
	if (!table.line)
		demote_headings();
	if (scols_print_table(table.text))
		die("cannot lay out the table");
}

void row_begin(const char *event, const char *const *columns)
{
	table_reset(columns);
	table.one_row = true;
	if (!json_output) {
		fputs(event ?: "", stdout);
		return;
	}
	table.row = must(yyjson_mut_obj(table.json));
	if (event)
		yyjson_mut_obj_add_str(table.json, table.row, "event", event);
}

void row_end(void)
{
	if (json_output)
		json_end(table.row);
	else
		putchar('\n');
}

void cell_octets(const void *text, size_t len)
{
	if (json_output)
		json_cell(text ? json_string(text, len) : yyjson_mut_null(table.json));
	else
		text_cell(text, len);
}

void cell_text(const char *text)
{
	cell_octets(text, text ? strlen(text) : 0);
}

void cell_number(__u64 number)
{
	char digits[DIGITS_SIZE];

	if (json_output)
		json_cell(yyjson_mut_uint(table.json, number));
	else
		text_cell(digits, sprintf(digits, "%llu", number));
}

void cell_hex(__u64 number)
{
	char digits[DIGITS_SIZE];

	if (json_output)
		cell_number(number);
	else
		text_cell(digits, sprintf(digits, "0x%04llx", number));
}

void cell_time(__u64 ns)
{
	time_t seconds = ns / 1000000000;
	char text[48];
	struct tm tm;
	size_t len;

	(json_output ? gmtime_r : localtime_r)(&seconds, &tm);
	len = strftime(text, sizeof(text), "%FT%T", &tm);
	if (json_output)
		sprintf(text + len, ".%03lluZ", ns / 1000000 % 1000);
	cell_text(text);
}

void cell_bool(bool value)
{
	if (json_output)
		json_cell(yyjson_mut_bool(table.json, value));
	else
		cell_text(value ? "yes" : "no");
}

void cell_list(const char *const *items, size_t count)
{
	char *text;
	size_t len;
	FILE *list;

	if (json_output) {
		yyjson_mut_val *array = must(yyjson_mut_arr(table.json));

		for (size_t i = 0; i < count; i++)
			yyjson_mut_arr_append(array, json_string(items[i], strlen(items[i])));
		json_cell(array);
		return;
	}
	list = must(open_memstream(&text, &len));
	for (size_t i = 0; i < count; i++)
		fprintf(list, "%s%s", i ? "," : "", items[i]);
	fclose(list);
	text_cell(must(text), len);
	free(text);
}

void cell_attr_text(const struct nlattr *attr)
{
	cell_text(netlink_text(attr));
}

void cell_attr_list(struct nlmsghdr *reply, int type)
{
	const char **items = must(calloc(reply->nlmsg_len / NLA_HDRLEN, sizeof(*items)));
	struct nlattr *attr;
	size_t count = 0;
	int rest;

	netlink_for_each(attr, reply, rest)
		if (nla_type(attr) == type)
			items[count++] = nla_get_string(attr);
	cell_list(items, count);
	free(items);
}

void cell_attr_octets(const struct nlattr *attr)
{
	cell_octets(attr ? nla_data(attr) : NULL, attr ? nla_len(attr) : 0);
}

void cell_attr_effect(const struct nlattr *attr)
{
	cell_text(attr ? npamp_effect_name(netlink_number(attr)) : NULL);
}

void cell_attr_name(const struct nlattr *attr, const char *const *names, size_t count)
{
	__u64 number = netlink_number(attr);

	cell_text(!attr ? NULL : number < count && names[number] ? names[number] : "unknown");
}

void cell_attr_number(const struct nlattr *attr)
{
	if (attr)
		cell_number(netlink_number(attr));
	else
		cell_text(NULL);
}

void cell_attr_address(const struct nlattr *attr)
{
	char text[NPAMP_ADDRESS_SIZE];

	cell_text(*attr_address(attr, text) ? text : NULL);
}

void cell_attr_service(const struct nlattr *attr)
{
	char text[NPAMP_ADDRESS_SIZE];

	snprintf(text, sizeof(text), "@%s", nla_get_string(attr));
	cell_text(text);
}

void print_payload(struct npamp_span payload, bool as_line)
{
	if (payload.len)
		text_write(stdout, payload.ptr, payload.len);
	if (as_line && chomp(payload).len == payload.len)
		putchar('\n');
	flush_output();
}
