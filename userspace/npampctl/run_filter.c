// SPDX-License-Identifier: MIT
/* The ways out of a sandbox that namespaces and read-only mounts leave open. */
#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "run.h"

#define SOCK_TYPE_MASK	0xf

static void check(int err)
{
	if (err)
		die("cannot make the seccomp filter: %s", strerror(-err));
}

static void refuse_if(scmp_filter_ctx filter, int call, int err, struct scmp_arg_cmp condition)
{
	check(seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(err), call, 1, &condition));
}

/*
 * Only families that end at the network namespace's edge are left.  AF_VSOCK does not,
 * and AF_UNIX connects to a socket in the file system even through a read-only mount.
 * A connected pair of AF_UNIX can reach nothing else, unless it carries datagrams.
 */
static void refuse_sockets(scmp_filter_ctx filter)
{
	const int create = SCMP_SYS(socket), pair = SCMP_SYS(socketpair);

	for (int family = AF_UNSPEC; family < AF_NETLINK; family++)
		if (family != AF_INET && family != AF_INET6 && family != AF_NPAMP)
			refuse_if(filter, create, EAFNOSUPPORT, SCMP_A0(SCMP_CMP_EQ, family));
	refuse_if(filter, create, EAFNOSUPPORT, SCMP_A0(SCMP_CMP_GT, AF_NETLINK));
	refuse_if(filter, pair, EAFNOSUPPORT, SCMP_A0(SCMP_CMP_GT, AF_NPAMP));
	refuse_if(filter, pair, EACCES, SCMP_A1(SCMP_CMP_MASKED_EQ, SOCK_TYPE_MASK, SOCK_DGRAM));
	refuse_if(filter, pair, EACCES, SCMP_A1(SCMP_CMP_MASKED_EQ, SOCK_TYPE_MASK, SOCK_RAW));
}

int filter_system_calls(void)
{
	/* io_uring makes sockets unseen by seccomp.  The session keyring is the operator's. */
	static const int absent[] = {
		SCMP_SYS(io_uring_setup), SCMP_SYS(add_key), SCMP_SYS(keyctl), SCMP_SYS(request_key)
	};
	/* Both put input into a terminal.  The kernel ignores a request's upper 32 bits. */
	static const unsigned int typing[] = { TIOCSTI, TIOCLINUX };
	scmp_filter_ctx filter = must(seccomp_init(SCMP_ACT_ALLOW));
	int fd = memfd_create("seccomp", MFD_CLOEXEC);

	check(fd < 0 ? -errno : 0);
	/* Another ABI has other numbers, and on i386 hides a socket's family in memory. */
	check(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS));
	refuse_sockets(filter);
	for (size_t i = 0; i < ARRAY_SIZE(absent); i++)
		check(seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), absent[i], 0));
	for (size_t i = 0; i < ARRAY_SIZE(typing); i++)
		refuse_if(filter, SCMP_SYS(ioctl), EPERM,
			  SCMP_A1(SCMP_CMP_MASKED_EQ, UINT32_MAX, typing[i]));
	check(seccomp_export_bpf(filter, fd));
	seccomp_release(filter);
	lseek(fd, 0, SEEK_SET);
	return fd;
}

/* A failure only leaves less allowed.  It is usual for a pipe, which Landlock never judges. */
static void allow_writes(int ruleset, int fd)
{
	struct landlock_path_beneath_attr rule = {
		.allowed_access = LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_REFER,
		.parent_fd = fd,
	};

	if (!syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0))
		return;
	/* Moving files in and out is a right that only a directory can have. */
	rule.allowed_access = LANDLOCK_ACCESS_FS_WRITE_FILE;
	syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

/* A read-only mount does not keep a FIFO from being written, nor /proc/self/fd/0. */
void filter_writes(const struct words *paths)
{
	struct landlock_ruleset_attr handled = {
		.handled_access_fs = LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_REFER,
	};
	int ruleset = syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);

	if (ruleset < 0 && (errno == ENOSYS || errno == EOPNOTSUPP))
		return;
	for (size_t i = 0; i < paths->count; i++) {
		int fd = open(paths->at[i], O_PATH | O_CLOEXEC);

		allow_writes(ruleset, fd);
		close(fd);
	}
	allow_writes(ruleset, STDOUT_FILENO);
	allow_writes(ruleset, STDERR_FILENO);
	if (syscall(SYS_landlock_restrict_self, ruleset, 0))
		die("cannot restrict writing with Landlock: %m");
	close(ruleset);
}
