// SPDX-License-Identifier: MIT
/* A sandbox's network namespace: a loopback interface, rules and exposures. */
#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "entries.h"
#include "run.h"

/* More than the attributes of any one rule take. */
#define RULE_SPACE	1024

static struct nlattr *begin_rule(struct nl_msg *request)
{
	netlink_make_room(request, RULE_SPACE);
	return nla_nest_start(request, NPAMP_A_CONFIG_RULE | NLA_F_NESTED);
}

static void put_allow(struct nl_msg *request, const struct grant *grant, const char *target)
{
	struct nlattr *rule = begin_rule(request);

	nla_put(request, NPAMP_A_RULE_SERVICE, sizeof(grant->service), &grant->service);
	if (target)
		nla_put_string(request, NPAMP_A_RULE_TARGET, target);
	nla_put_u8(request, NPAMP_A_RULE_MAX_EFFECT,
		   target ? NPAMP_EFFECT_DESTRUCTIVE : grant->ceiling);
	nla_nest_end(request, rule);
}

static void put_deny(struct nl_msg *request, bool listen)
{
	struct nlattr *rule = begin_rule(request);

	if (listen)
		nla_put_flag(request, NPAMP_A_RULE_LISTEN);
	nla_put_flag(request, NPAMP_A_RULE_DENY);
	nla_nest_end(request, rule);
}

/* The first rule that matches decides, so a service's targets come before its ceiling. */
static struct nl_msg *make_rules(const struct sandbox *sandbox)
{
	const struct grant *grant, *end = sandbox->grants + sandbox->grant_count;
	struct nl_msg *request = kernel_request(NPAMP_CMD_CONFIG_SET, 0);

	if (sandbox->rate) {
		struct nlattr *rule = begin_rule(request);

		rule_put_rate(request, sandbox->rate);
		nla_nest_end(request, rule);
	}
	for (grant = sandbox->grants; grant < end; grant++)
		for (size_t i = 0; i < grant->targets.count; i++)
			put_allow(request, grant, grant->targets.at[i]);
	for (grant = sandbox->grants; grant < end; grant++)
		if (!grant->targets.count)
			put_allow(request, grant, NULL);
	put_deny(request, false);
	put_deny(request, true);
	return request;
}

/* A service may have several grants, and so be exposed already. */
static void expose(const char *name, int host)
{
	struct nl_msg *request = kernel_request(NPAMP_CMD_EXPOSURE_NEW, 0);
	int err;

	nla_put_string(request, NPAMP_A_EXPOSURE_SERVICE, name);
	nla_put_u32(request, NPAMP_A_EXPOSURE_HOST_FD, host);
	err = kernel_try(request, NULL, NULL);
	if (err && err != -EEXIST)
		die("@%s: %s", name, kernel.error);
}

/* The command has no capability, and --http may name any port. */
static void start_loopback(void)
{
	int sysctl = open("/proc/sys/net/ipv4/ip_unprivileged_port_start", O_WRONLY | O_CLOEXEC);
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (sysctl < 0 || write(sysctl, "0", 1) < 0 || fd < 0 || ioctl(fd, SIOCSIFFLAGS, &loopback))
		die("cannot start the sandbox's loopback interface: %m");
	close(fd);
	close(sysctl);
}

void sandbox_enter_network(const struct sandbox *sandbox)
{
	struct nl_msg *rules = make_rules(sandbox);
	int host = open_namespace(OWN_NAMESPACE);

	/* The next request opens a netlink socket in the new namespace. */
	netlink_close(&kernel);
	if (unshare(CLONE_NEWNET))
		die("cannot make a network namespace: %m%s",
		    errno == EPERM ? "; run it as root" : "");
	kernel_talk(rules, NULL, NULL);
	for (size_t i = 0; i < sandbox->grant_count; i++)
		expose(sandbox->grants[i].service.snp_service, host);
	start_loopback();
	netlink_close(&kernel);
	close(host);
}
