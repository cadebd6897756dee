// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <time.h>

#include "common/payload.h"
#include "json.h"
#include "npampctl.h"
#include "output.h"
#include "quoting.h"

#define DIGITS_SIZE	24
#define COLUMN_GAP	2

bool json_output, wide_output;

static struct {
	const char *const *columns;
	size_t column;			/* of the next cell */
	bool one_row;
	struct buffer cells;		/* of a table in text: those shown, each with its NUL */
	size_t *widths;			/* of the columns that are shown */
	size_t shown, cell_count;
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

static bool is_shown(const char *column)
{
	return *column != '+' || wide_output;
}

/* Takes over @text, which is printable ASCII, and so as wide as it is long. */
static void keep_cell(char *text)
{
	size_t len = strlen(text), *width = &table.widths[table.cell_count++ % table.shown];

	buffer_add(&table.cells, (struct npamp_span){ text, len + 1 });
	*width = len > *width ? len : *width;
	free(text);
}

static void text_cell(const char *text, size_t len)
{
	bool shown = is_shown(table.columns[table.column]);
	const char *name = advance_column();

	if (!table.one_row && shown) {
		keep_cell(len ? text_escape(text, len) : text_escape("-", 1));
	} else if (table.one_row && text) {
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
	free(table.cells.data);
	free(table.widths);
	memset(&table, 0, sizeof(table));
	table.columns = columns;
	if (json_output)
		table.json = json_begin();
}

static void add_heading(const char *column)
{
	char *heading = must(strdup(column_name(column)));

	for (char *c = heading; *c; c++)
		*c = *c == '_' ? '-' : toupper((unsigned char)*c);
	keep_cell(heading);
}

void table_begin(const char *const *columns)
{
	table_reset(columns);
	if (json_output) {
		table.rows = must(yyjson_mut_arr(table.json));
		return;
	}
	for (size_t i = 0; columns[i]; i++)
		table.shown += is_shown(columns[i]);
	table.widths = must(calloc(table.shown, sizeof(*table.widths)));
	for (size_t i = 0; columns[i]; i++)
		if (is_shown(columns[i]))
			add_heading(columns[i]);
}

/* A narrow terminal must not cut a cell, so each column is as wide as its widest. */
static void print_cells(void)
{
	const char *cell = table.cells.data;

	for (size_t i = 0; i < table.cell_count; i++) {
		size_t len = strlen(cell), column = i % table.shown;

		fwrite_unlocked(cell, 1, len, stdout);
		cell += len + 1;
		if (column + 1 == table.shown)
			putchar_unlocked('\n');
		else
			while (len++ < table.widths[column] + COLUMN_GAP)
				putchar_unlocked(' ');
	}
}

void table_end(void)
{
	if (json_output)
		json_end(table.rows);
	else
		print_cells();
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
