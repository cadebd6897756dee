// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <time.h>

#include "npampctl.h"
#include "output.h"
#include "quoting.h"

#define DIGITS_SIZE	24

bool json_output, wide_output;
static yajl_gen json;

static struct {
	const char *const *columns;
	size_t column;		/* of the next cell */
	bool one_row;
	size_t width;		/* in columns that are shown */
	size_t count;		/* of cells so far */
	size_t room;
	char **cells;		/* escaped, the headings first; unused for JSON */
} table;

void flush_output(void)
{
	if (fflush(stdout) || ferror(stdout))
		die("cannot write the output: %m");
}

yajl_gen json_begin(void)
{
	if (json)
		yajl_gen_free(json);
	json = must(yajl_gen_alloc(NULL));
	yajl_gen_config(json, yajl_gen_validate_utf8, 1);
	return json;
}

/* Nothing is printed before the end, so a failure leaves no half document. */
void json_end(void)
{
	const unsigned char *text;
	size_t len;

	yajl_gen_get_buf(json, &text, &len);
	fwrite(text, 1, len, stdout);
	putchar('\n');
}

static void json_octets(const void *text, size_t len)
{
	char *escaped;

	if (yajl_gen_string(json, text, len) != yajl_gen_invalid_string)
		return;
	escaped = text_escape(text, len);
	yajl_gen_string(json, (void *)escaped, strlen(escaped));
	free(escaped);
}

void json_text(const char *text)
{
	json_octets(text, strlen(text));
}

void json_number(__u64 number)
{
	char digits[DIGITS_SIZE];

	yajl_gen_number(json, digits, sprintf(digits, "%llu", number));
}

static const char *column_name(const char *column)
{
	return column + (*column == '+');
}

static bool is_shown(const char *column)
{
	return wide_output || *column != '+';
}

static const char *next_column(void)
{
	const char *column = table.columns[table.column++];

	if (!table.columns[table.column])
		table.column = 0;
	return column;
}

static char *table_keep(const char *text, size_t len)
{
	if (table.count == table.room) {
		table.room = 2 * table.room + table.width;
		table.cells = must(reallocarray(table.cells, table.room,
						sizeof(*table.cells)));
	}
	table.cells[table.count] = len ? text_escape(text, len) : must(strdup("-"));
	return table.cells[table.count++];
}

static void table_add(const char *text, size_t len)
{
	const char *column = next_column();

	if (table.one_row && text) {
		printf(" %s=", column_name(column));
		quote_word(stdout, text, len);
	} else if (!table.one_row && is_shown(column)) {
		table_keep(text, len);
	}
}

/* With --json, writes the next cell's key and returns true. */
static bool json_cell(void)
{
	if (!json_output)
		return false;
	if (!table.column && !table.one_row) {
		if (table.count)
			yajl_gen_map_close(json);
		yajl_gen_map_open(json);
	}
	json_text(column_name(next_column()));
	table.count++;
	return true;
}

static void table_reset(const char *const *columns)
{
	while (table.cells && table.count)
		free(table.cells[--table.count]);
	free(table.cells);
	memset(&table, 0, sizeof(table));
	table.columns = columns;
}

void table_begin(const char *const *columns)
{
	table_reset(columns);
	if (json_output) {
		yajl_gen_array_open(json_begin());
		return;
	}
	for (; *columns; columns++) {
		const char *name = column_name(*columns);

		if (!is_shown(*columns))
			continue;
		table.width++;
		for (char *c = table_keep(name, strlen(name)); *c; c++)
			*c = *c == '_' ? '-' : toupper((unsigned char)*c);
	}
}

static void table_print(void)
{
	size_t *widths = must(calloc(table.width, sizeof(*widths)));

	for (size_t i = 0; i < table.count; i++)
		if (widths[i % table.width] < strlen(table.cells[i]))
			widths[i % table.width] = strlen(table.cells[i]);
	for (size_t i = 0; i < table.count; i++) {
		if ((i + 1) % table.width)
			printf("%-*s  ", (int)widths[i % table.width], table.cells[i]);
		else
			puts(table.cells[i]);
	}
	free(widths);
}

void table_end(void)
{
	if (!json_output) {
		table_print();
		return;
	}
	if (table.count)
		yajl_gen_map_close(json);
	yajl_gen_array_close(json);
	json_end();
}

void row_begin(const char *event, const char *const *columns)
{
	table_reset(columns);
	table.one_row = true;
	if (!json_output) {
		fputs(event ?: "", stdout);
		return;
	}
	yajl_gen_map_open(json_begin());
	if (event) {
		json_text("event");
		json_text(event);
	}
}

void row_end(void)
{
	if (json_output) {
		yajl_gen_map_close(json);
		json_end();
	} else {
		putchar('\n');
	}
}

void cell_octets(const void *text, size_t len)
{
	if (!json_cell())
		table_add(text, len);
	else if (text)
		json_octets(text, len);
	else
		yajl_gen_null(json);
}

void cell_text(const char *text)
{
	cell_octets(text, text ? strlen(text) : 0);
}

void cell_number(__u64 number)
{
	char digits[DIGITS_SIZE];

	if (json_cell())
		json_number(number);
	else
		table_add(digits, sprintf(digits, "%llu", number));
}

void cell_hex(__u64 number)
{
	char digits[DIGITS_SIZE];

	if (json_output)
		cell_number(number);
	else
		table_add(digits, sprintf(digits, "0x%04llx", number));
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
	if (json_cell())
		yajl_gen_bool(json, value);
	else
		cell_text(value ? "yes" : "no");
}

void cell_list(const char *const *items, size_t count)
{
	char *text;
	size_t len;
	FILE *list;

	if (json_cell()) {
		yajl_gen_array_open(json);
		for (size_t i = 0; i < count; i++)
			json_text(items[i]);
		yajl_gen_array_close(json);
		return;
	}
	list = must(open_memstream(&text, &len));
	for (size_t i = 0; i < count; i++)
		fprintf(list, "%s%s", i ? "," : "", items[i]);
	fclose(list);
	table_add(must(text), len);
	free(text);
}

void cell_attr_text(const struct nlattr *attr)
{
	cell_text(attr ? nla_get_string(attr) : NULL);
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
	struct sockaddr_npamp addr = {};
	char text[NPAMP_ADDRESS_SIZE];

	nla_memcpy(&addr, attr, sizeof(addr));
	cell_text(*npamp_address_format(&addr, text) ? text : NULL);
}

void print_payload(struct npamp_span payload, bool as_line)
{
	if (payload.len)
		text_write(stdout, payload.ptr, payload.len);
	if (as_line && chomp(payload).len == payload.len)
		putchar('\n');
	flush_output();
}
