// SPDX-License-Identifier: GPL-2.0
/* The net.npamp sysctls.  They are the host's alone: a container cannot raise them. */

#include <linux/sysctl.h>
#include <net/net_namespace.h>

#include "netlink/npamp_netlink.h"
#include "proto/npamp_compat.h"
#include "proto/npamp_limits.h"

#define LIMIT(name, least, most) {			\
	.procname = #name,				\
	.data = &npamp_limits.name,			\
	.maxlen = sizeof(unsigned int),			\
	.mode = 0644,					\
	.proc_handler = proc_douintvec_minmax,		\
	.extra1 = &(unsigned int){ least },		\
	.extra2 = &(unsigned int){ most },		\
}

static struct ctl_table npamp_sysctls[] = {
	LIMIT(max_frame, 4096, NPAMP_MAX_FRAME),
	LIMIT(max_exchanges, 1, 1 << 24),
	LIMIT(max_http_fields, 1, 1024),
	LIMIT(resume_streams, 0, 1 << 20),
	LIMIT(resume_seconds, 1, 86400),
	LIMIT(max_handshakes, 1, 1 << 14),
	LIMIT(handshake_seconds, 1, 600),
	LIMIT(rekey_frames, 2, NPAMP_REKEY_FRAMES),
	LIMIT(rekey_seconds, 1, 86400),
	LIMIT(tls_key_mib, 1, NPAMP_TLS_KEY_MIB),
	NPAMP_SYSCTL_END
};

static struct ctl_table_header *npamp_sysctl_header;

int __init npamp_sysctl_init(void)
{
	npamp_sysctl_header = register_net_sysctl(&init_net, "net/npamp", npamp_sysctls);
	return npamp_sysctl_header ? 0 : -ENOMEM;
}

void npamp_sysctl_exit(void)
{
	unregister_net_sysctl_table(npamp_sysctl_header);
}
