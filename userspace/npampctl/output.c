// SPDX-License-Identifier: MIT
#include <ctype.h>

#include "npampctl.h"
#include "output.h"

#define DIGITS_SIZE	24

bool json_output;
static yajl_gen json;

static struct {
	const char *const *columns;
	size_t width;		/* in columns */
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
	yajl_gen_free(json);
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

static char *table_add(const char *text, size_t len)
{
	if (table.count == table.room) {
		table.room = 2 * table.room + table.width;
		table.cells = must(reallocarray(table.cells, table.room,
						sizeof(*table.cells)));
	}
	table.cells[table.count] = len ? text_escape(text, len) : must(strdup("-"));
	return table.cells[table.count++];
}

/* With --json, writes the next cell's key and returns true. */
static bool json_cell(void)
{
	size_t column = table.count % table.width;

	if (!json_output)
		return false;
	if (!column) {
		if (table.count)
			yajl_gen_map_close(json);
		yajl_gen_map_open(json);
	}
	json_text(table.columns[column]);
	table.count++;
	return true;
}

void table_begin(const char *const *columns)
{
	memset(&table, 0, sizeof(table));
	table.columns = columns;
	while (columns[table.width])
		table.width++;
	if (json_output) {
		yajl_gen_array_open(json_begin());
		return;
	}
	for (; *columns; columns++)
		for (char *c = table_add(*columns, strlen(*columns)); *c; c++)
			*c = *c == '_' ? '-' : toupper((unsigned char)*c);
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
		free(table.cells[i]);
	}
	free(table.cells);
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
