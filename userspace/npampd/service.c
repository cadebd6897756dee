// SPDX-License-Identifier: MIT
/* The privileges of the process. */
#include <grp.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <linux/capability.h>

#include "daemon.h"

/* Root without its capabilities could not read another user's folder. */
static void become_owner(const char *folder)
{
	struct stat st;

	if (geteuid() || stat(folder, &st) || !st.st_uid)
		return;
	if (prctl(PR_SET_KEEPCAPS, 1) || setgroups(0, NULL) || setgid(st.st_gid) ||
	    setuid(st.st_uid))
		die("cannot become the owner of %s: %m", folder);
}

void service_confine(const char *folder)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct keep[_LINUX_CAPABILITY_U32S_3] = {
		{ .effective = 1 << CAP_NET_ADMIN, .permitted = 1 << CAP_NET_ADMIN },
	};

	/* Each handshake in progress is a descriptor; the kernel limits their number. */
	allow_descriptors();
	/* This takes CAP_SETPCAP.  Without it, no_new_privs does the same job. */
	for (int cap = 0; prctl(PR_CAPBSET_READ, cap) >= 0; cap++)
		if (cap != CAP_NET_ADMIN)
			prctl(PR_CAPBSET_DROP, cap);
	become_owner(folder);
	if (syscall(SYS_capset, &header, keep))
		die("this needs CAP_NET_ADMIN; run it as root");
	/* Not dumpable: no core file with keys, and no tracer of the same uid. */
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_DUMPABLE, 0))
		die("cannot drop privileges: %m");
}
