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

static char *method_mistake(const struct npamp_mapping *mapping, const char *method)
{
	bool http = mapping->carriage == NPAMP_CARRIAGE_HTTP;

	if (is_operation(mapping, method))
		return NULL;
	/* HTTP has more methods than the table, and spells each of them in capitals. */
	if (http ? !method[strspn(method, CAPITALS "-")] :
		   !(mapping->flags & NPAMP_MAPPING_CHECKED))
		return NULL;
	return text_format("--method \"%.80s\": %s has no such method; for %s, use --target",
			   method, mapping->name,
			   http ? "a path" : "an action, property, event or tool");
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
	char *mistake = mapping && method ? method_mistake(mapping, method) : NULL;

	return mistake ?: mapping && target ? target_mistake(mapping, target) : NULL;
}
