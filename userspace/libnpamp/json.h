/* SPDX-License-Identifier: MIT */
#ifndef NPAMP_JSON_H
#define NPAMP_JSON_H

#include <yajl/yajl_parse.h>

#include "npamp.h"

#define JSON_CAUSE_SIZE	160

/*
 * Runs yajl over one whole document.  Returns 0; -ECANCELED if a callback
 * stopped it; -ENOMEM; or -EBADMSG with the place and the cause in @cause.
 */
int json_parse(struct npamp_span text, const yajl_callbacks *callbacks, void *arg,
	       char cause[JSON_CAUSE_SIZE]);

#endif
