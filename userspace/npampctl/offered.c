// SPDX-License-Identifier: MIT
/* The targets that the listeners of this namespace have in their catalogs. */
#include <search.h>

#include "npampctl.h"

/* A target in a listener's catalog.  With no @name, it stands for the whole catalog. */
struct offered {
	const char *service, *protocol, *name;
};

/* An empty service or protocol is a key of its own, under which any is found. */
static void *catalogs;

static int compare_offered(const void *left, const void *right)
{
	const struct offered *a = left, *b = right;

	return strcmp(a->name, b->name) ?: strcmp(a->service, b->service) ?:
	       strcasecmp(a->protocol, b->protocol);
}

bool is_offered(const char *service, const char *protocol, const char *name)
{
	return tfind(&(struct offered){ service, protocol, name }, &catalogs, compare_offered);
}

static void add_offered(const char *service, const char *protocol, const char *name)
{
	struct offered *offered;

	if (is_offered(service, protocol, name))
		return;
	offered = must(malloc(sizeof(*offered)));
	*offered = (struct offered){
		must(strdup(service)), must(strdup(protocol)), must(strdup(name))
	};
	must(tsearch(offered, &catalogs, compare_offered));
}

static int take_target(struct nlmsghdr *reply, void *unused)
{
	struct nlattr *attrs[NPAMP_A_TARGET_MAX + 1];
	char service[NPAMP_ADDRESS_SIZE], name[UINT8_MAX + 1] = "";

	netlink_parse(reply, attrs);
	attr_address(attrs[NPAMP_A_TARGET_SERVICE], service);
	nla_memcpy(name, attrs[NPAMP_A_TARGET_NAME], UINT8_MAX);
	for (int any = 0; any < 8; any++)
		add_offered(any & 1 ? "" : service,
			    any & 2 ? "" : netlink_text(attrs[NPAMP_A_TARGET_PROTOCOL]) ?: "",
			    any & 4 ? "" : name);
	return 0;
}

void offered_load(void)
{
	kernel_dump(NPAMP_CMD_CATALOG_GET, take_target, NULL);
}
