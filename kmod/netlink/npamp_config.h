/* SPDX-License-Identifier: GPL-2.0 */
/* The netlink commands that edit the rules, and the one that replaces everything. */
#ifndef _NPAMP_CONFIG_H
#define _NPAMP_CONFIG_H

#include <linux/npamp_netlink.h>
#include <net/genetlink.h>

extern const struct nla_policy npamp_config_policy[NPAMP_A_CONFIG_MAX + 1];

int npamp_rule_new_doit(struct sk_buff *skb, struct genl_info *info);
int npamp_rule_del_doit(struct sk_buff *skb, struct genl_info *info);
int npamp_rule_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb);
int npamp_rule_check_doit(struct sk_buff *skb, struct genl_info *info);
int npamp_config_set_doit(struct sk_buff *skb, struct genl_info *info);

#endif /* _NPAMP_CONFIG_H */
