/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What counts as text, and as a name. */
#ifndef _NPAMP_TEXT_H
#define _NPAMP_TEXT_H

#include "npamp_msg.h"

bool npamp_text_is_utf8(struct npamp_span text);
bool npamp_text_is_token(struct npamp_span text, bool upper_case);
bool npamp_text_is_media_type(struct npamp_span text);
bool npamp_text_is_name(const char *name, size_t size);

#endif /* _NPAMP_TEXT_H */
