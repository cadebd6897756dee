/* SPDX-License-Identifier: MIT */
/* One JSON document at a time, printed on one line. */
#ifndef NPAMPCTL_JSON_H
#define NPAMPCTL_JSON_H

#include <yyjson.h>

/* Drops the document so far, and returns the one to which new values belong. */
yyjson_mut_doc *json_begin(void);
/* A copy of @text.  If that is not UTF-8, it has \xNN for each octet outside ASCII. */
yyjson_mut_val *json_string(const void *text, size_t len);
/* Nothing is printed before this, so a failure leaves no half document. */
void json_end(yyjson_mut_val *root);

#endif
