// SPDX-License-Identifier: GPL-2.0

#include <linux/cgroup.h>
#include <linux/cred.h>
#include <linux/slab.h>

#include "policy/npamp_caller.h"

void npamp_caller_init(struct npamp_caller *caller)
{
	*caller = (struct npamp_caller){
		.pid = get_pid(task_tgid(current)),
		.uid = current_euid(),
	};
}

/*
 * The path is taken from the root of the hierarchy, so a cgroup namespace
 * changes nothing.  A cut one still begins with every path that could match.
 */
int npamp_caller_capture(struct npamp_caller *caller)
{
	char *path = kzalloc(NPAMP_CGROUP_MAX + 2, GFP_KERNEL), *cgroup;

	if (!path)
		return -ENOMEM;
#ifdef CONFIG_CGROUPS
	rcu_read_lock();
	cgroup_path(task_dfl_cgroup(current), path, NPAMP_CGROUP_MAX + 2);
	rcu_read_unlock();
#endif
	cgroup = kstrdup(*path ? path : "/", GFP_KERNEL_ACCOUNT);
	kfree(path);
	if (!cgroup)
		return -ENOMEM;
	npamp_caller_init(caller);
	caller->cgroup = cgroup;
	return 0;
}

void npamp_caller_release(struct npamp_caller *caller)
{
	put_pid(caller->pid);
	kfree(caller->cgroup);
}
