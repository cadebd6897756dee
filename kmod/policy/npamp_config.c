// SPDX-License-Identifier: GPL-2.0 OR MIT

#include "policy/npamp_agreement.h"
#include "policy/npamp_config.h"

static int add_rule(struct npamp_policy *policy, const struct nlattr *nest,
		    struct netlink_ext_ack *extack)
{
	struct nlattr *attrs[NPAMP_A_RULE_MAX + 1];
	struct npamp_rule *rule;
	int err;

	if (policy->count == NPAMP_MAX_RULES)
		return NPAMP_NL_FAIL(extack, nest, NPAMP_TOO_MANY_RULES, E2BIG);
	err = nla_parse_nested(attrs, NPAMP_A_RULE_MAX, nest, NULL, extack);
	rule = err ? ERR_PTR(err) : npamp_rule_parse(attrs, true, extack);
	if (IS_ERR(rule))
		return PTR_ERR(rule);
	policy->rules[policy->count++] = rule;
	return 0;
}

static int add_exposure(struct npamp_config *config, const struct nlattr *nest,
			struct netlink_ext_ack *extack)
{
	struct npamp_reservation wanted;

	return npamp_exposure_parse(&wanted, config->owner_of, config->host, nla_data(nest),
				    nla_len(nest), extack) ?:
	       npamp_exposure_add(&config->exposures, &wanted, extack);
}

static int add_entry(struct npamp_config *config, const struct nlattr *nest,
		     struct netlink_ext_ack *extack)
{
	switch (nla_type(nest)) {
	case NPAMP_A_CONFIG_AGREEMENT:
		return npamp_agreement_add(&config->agreements, nla_data(nest), nla_len(nest),
					   extack);
	case NPAMP_A_CONFIG_RESERVATION:
		return npamp_reservation_add(&config->reservations, nla_data(nest), nla_len(nest),
					     extack);
	case NPAMP_A_CONFIG_EXPOSURE:
		return add_exposure(config, nest, extack);
	case NPAMP_A_CONFIG_RULE:
		return add_rule(config->policy, nest, extack);
	}
	return 0;
}

/*
 * Fill @config from the attributes of a config-set request.  Whatever the result, the caller
 * ends with npamp_config_free().  The policy is not yet linked.
 */
int npamp_config_parse(struct npamp_config *config, const struct nlattr *first, int len,
		       struct netlink_ext_ack *extack)
{
	const struct nlattr *nest;
	int left, err;

	INIT_LIST_HEAD(&config->agreements);
	INIT_LIST_HEAD(&config->reservations);
	INIT_LIST_HEAD(&config->exposures);
	config->policy = npamp_policy_alloc(min_t(size_t, NPAMP_MAX_RULES,
						  npamp_nl_count(first, len, NPAMP_A_CONFIG_RULE)));
	if (!config->policy)
		return -ENOMEM;
	nla_for_each_attr(nest, first, len, left) {
		err = add_entry(config, nest, extack);
		if (err) {
			extack->bad_attr = extack->bad_attr ?: nest;
			return err;
		}
		cond_resched();
	}
	return 0;
}

/* No message may still be reading its policy. */
void npamp_config_free(struct npamp_config *config)
{
	npamp_policy_free(config->policy);
	npamp_agreement_free_all(&config->agreements);
	npamp_reservation_free_all(&config->reservations);
	npamp_reservation_free_all(&config->exposures);
}
