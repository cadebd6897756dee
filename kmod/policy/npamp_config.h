/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A whole configuration that is not in force: read from a request, and checked. */
#ifndef _NPAMP_CONFIG_H
#define _NPAMP_CONFIG_H

#include "policy/npamp_index.h"
#include "policy/npamp_reservation.h"

struct npamp_config {
	/* The caller sets these two, which matter only to exposures. */
	struct npamp_net *host;
	npamp_owner_t *owner_of;

	struct list_head agreements;
	struct list_head reservations;
	struct list_head exposures;
	struct npamp_policy *policy;
};

int npamp_config_parse(struct npamp_config *config, const struct nlattr *first, int len,
		       struct netlink_ext_ack *extack);
void npamp_config_free(struct npamp_config *config);

#endif /* _NPAMP_CONFIG_H */
