// SPDX-License-Identifier: MIT
#include "../kernel/lib/util.h"
#include "lamp.h"

static const char lamp[] =
	"{\"actions\": {\"peek\": {\"safe\": true}, \"reset\": {\"idempotent\": true},\n"
	" \"toggle\": {}}, \"properties\": {\"on\": {}}, \"events\": {\"hot\": {}}}";

struct npamp_span quoted(const char *text)
{
	struct npamp_span copy = format("%s", text);

	for (char *c = (char *)copy.ptr; (c = strchr(c, '\''));)
		*c = '"';
	return copy;
}

struct npamp_span lmos(const char *type, const char *id, const char *more)
{
	return quoted(format("{'messageType':'%s','thingID':'lamp','messageID':'%s'%s%s}", type, id,
			     *more ? "," : "", more).ptr);
}

bool holds(struct npamp_span message, const char *members)
{
	struct npamp_span part = quoted(members);

	return memmem(message.ptr, message.len, part.ptr, part.len) ||
	       complain("no %s in %.*s", part.ptr, (int)message.len, message.ptr);
}

struct npamp_things *things(void)
{
	struct npamp_things *set = NULL;

	npamp_things_add(&set, npamp_str(lamp), NULL);
	return set;
}

void pair_lmos(const struct npamp_things *at_client, const struct npamp_things *at_server)
{
	pair_with(OPTIONS(.protocol = "lmos", .things = at_client),
		  OPTIONS(.protocol = "lmos", .things = at_server,
			  .max_effect = NPAMP_EFFECT_DESTRUCTIVE));
}

__s64 ask(const char *type, const char *id, const char *more)
{
	__s64 mine;

	deliver(MSG(.body = lmos(type, id, more)), &mine);
	return mine;
}

bool arrives(int kind, __s64 exchange, const char *type, const char *more)
{
	struct npamp_span body = lmos(type, "r", more);

	return put(server, MSG(.body = body)) >= 0 && take(client) == kind &&
	       got->exchange == exchange && same(body, got->body) && is(type, got->method);
}
