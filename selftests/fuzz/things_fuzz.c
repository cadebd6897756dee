// SPDX-License-Identifier: MIT
/* A Thing Description. */
#include "fuzz.h"
#include "lmos.h"
#include "span.h"

static bool mentions(struct npamp_span json, const char *text)
{
	return memmem(json.ptr, json.len, text, strlen(text));
}

void fuzz(const unsigned char *data, size_t size)
{
	struct npamp_span json = span_of(data, size);
	struct npamp_things *things = NULL;
	struct npamp_failure why;
	enum npamp_effect effect;

	if (npamp_things_add(&things, json, &why)) {
		check(!things && *why.text);
		return;
	}
	/* Only a term that is true lowers an effect, and no term makes one destructive. */
	effect = things_effect(things, npamp_str("urn:t"), npamp_str("a"));
	check(effect <= NPAMP_EFFECT_NON_IDEMPOTENT_WRITE);
	if (effect && effect < NPAMP_EFFECT_NON_IDEMPOTENT_WRITE)
		check(mentions(json, "true"));
	/* A rule must never see a smaller effect than one Thing's action has. */
	check(npamp_catalog_effect(npamp_things_catalog(things), NPAMP_TARGET_ACTION,
				   npamp_str("a")) >= effect);
	npamp_things_free(things);
}
