// SPDX-License-Identifier: MIT
/* Rules whose method or target no message of their protocol has, and so confine nobody. */
#include "entries.h"

static bool is_operation(const struct npamp_mapping *mapping, const char *method)
{
	for (const struct npamp_operation *op = mapping->operations; op->name; op++)
		if (!strcasecmp(op->name, method))
			return true;
	return false;
}

static bool has_method(const struct npamp_mapping *mapping, const char *method)
{
	if (is_operation(mapping, method))
		return true;
	/* HTTP has more methods than the table, and spells each of them in capitals. */
	if (mapping->carriage == NPAMP_CARRIAGE_HTTP)
		return !method[strspn(method, CAPITALS "-")];
	return !(mapping->flags & NPAMP_MAPPING_CHECKED);
}

/* Before the first agreement there is nothing to go by. */
static bool any_has_method(const char *method)
{
	size_t i;

	for (i = 0; agreement_mapping_at(i); i++)
		if (has_method(agreement_mapping_at(i), method))
			return true;
	return !i;
}

/* @mapping is NULL for a rule that names no protocol. */
static char *method_mistake(const struct npamp_mapping *mapping, const char *method)
{
	if (mapping ? has_method(mapping, method) : any_has_method(method))
		return NULL;
	return text_format("--method \"%.80s\": %s has no such method; for %s, use --target",
			   method, mapping ? mapping->name : "this namespace",
			   "an action, property, event, tool or path");
}

static char *target_mistake(const struct npamp_mapping *mapping, const char *target)
{
	const char *problem = NULL;

	if (mapping->carriage == NPAMP_CARRIAGE_HTTP)
		problem = *target == '/' ? NULL : "has paths for targets, which begin with /";
	else if (!(mapping->flags & NPAMP_MAPPING_CHECKED))
		problem = "has no targets; use --method or --service";
	else if (*target == '/')
		problem = "has names for targets, not paths";
	if (!problem)
		return NULL;
	return text_format("--target \"%.80s\": %s %s", target, mapping->name, problem);
}

char *rule_mistake(struct nlattr **attrs)
{
	const char *protocol = netlink_text(attrs[NPAMP_A_RULE_PROTOCOL]);
	const char *method = netlink_text(attrs[NPAMP_A_RULE_METHOD]);
	const char *target = netlink_text(attrs[NPAMP_A_RULE_TARGET]);
	const struct npamp_mapping *mapping = protocol ? agreement_mapping(protocol) : NULL;
	char *mistake = method && (mapping || !protocol) ? method_mistake(mapping, method) : NULL;

	return mistake ?: mapping && target ? target_mistake(mapping, target) : NULL;
}
