// SPDX-License-Identifier: MIT
/* An LMOS message in JSON or CBOR, and the reply that libnpamp makes to it. */
#include <ctype.h>

#include "fuzz.h"
#include "lmos.h"
#include "span.h"

static void check_reply(const struct npamp_lmos *request)
{
	bool cbor = request->content == NPAMP_CONTENT_CBOR;
	struct npamp_span reply;
	struct npamp_lmos read;

	check(!npamp_lmos_reply(&reply, request, "actionStatus", "completed", "output",
				npamp_str(cbor ? "\xf6" : "null")));
	check(!npamp_lmos_parse(&read, reply, NPAMP_CONTENT_DEFAULT, NULL));
	check(read.content == request->content && read.capital_id == request->capital_id);
	check(span_equal(read.correlation_id, lmos_id(request)));
	check(read.web_thing == request->web_thing && lmos_is_answer(&read));
	check(span_equal(read.thing, request->thing) && span_equal(read.name, request->name));
	npamp_lmos_release(&read);
	free((void *)reply.ptr);
}

static void check_error(const struct npamp_lmos *request)
{
	const struct npamp_failure failure = { .reason = NPAMP_R_RATE, .text = "\"no\"" };
	struct npamp_span error;
	struct npamp_lmos read;

	check(!npamp_lmos_error(&error, request, 429, "about:blank", "Busy", &failure));
	check(!npamp_lmos_parse(&read, error, request->content, NULL));
	check(read.pattern == NPAMP_LMOS_ERROR &&
	      span_equal(read.correlation_id, lmos_id(request)));
	npamp_lmos_release(&read);
	free((void *)error.ptr);
}

void fuzz(const unsigned char *data, size_t size)
{
	struct npamp_failure why;
	struct npamp_lmos lmos, *copy;

	if (npamp_lmos_parse(&lmos, span_of(data, size), NPAMP_CONTENT_DEFAULT, &why)) {
		check(why.error == NPAMP_E_ENVELOPE_MALFORMED && *why.text);
		for (const char *c = why.text; *c; c++)
			check(isprint((unsigned char)*c));
		return;
	}
	check(lmos.type.len && lmos_id(&lmos).len);
	check(npamp_lmos_effect(&lmos, NULL) != NPAMP_EFFECT_NONE);
	copy = npamp_lmos_copy(&lmos);
	npamp_lmos_release(&lmos);
	check(copy);
	check_reply(copy);
	check_error(copy);
	free(copy);
}
