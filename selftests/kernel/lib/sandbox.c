// SPDX-License-Identifier: MIT
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rule.h"
#include "sandbox.h"
#include "util.h"

int namespace_current(void)
{
	return open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
}

/* A test that went on in the wrong namespace would mislead. */
int namespace_visit(int namespace)
{
	int home = namespace_current();

	if (setns(namespace, CLONE_NEWNET))
		err(1, "setns");
	return home;
}

void namespace_return(int home)
{
	close(namespace_visit(home));
	close(home);
}

int namespace_new(void)
{
	int home = namespace_current();
	int made = unshare(CLONE_NEWNET) ? -1 : namespace_current();

	namespace_return(home);
	return made;
}

unsigned int namespace_inode(int namespace)
{
	struct stat status = { };

	fstat(namespace, &status);
	return status.st_ino;
}

int expose(int sandbox, const char *name, uid_t uid)
{
	struct nl_msg *request = control_request(NPAMP_CMD_EXPOSURE_NEW, 0);
	int host = namespace_current(), error;

	nla_put_string(request, NPAMP_A_EXPOSURE_SERVICE, name);
	nla_put_u32(request, NPAMP_A_EXPOSURE_HOST_FD, host);
	if (uid != ITS_OWNER)
		nla_put_u32(request, NPAMP_A_EXPOSURE_UID, uid);
	error = inside(sandbox, control_send(request, NULL, NULL));
	close(host);
	return error;
}

int unexpose(int sandbox, const char *name)
{
	struct nl_msg *request = control_request(NPAMP_CMD_EXPOSURE_DEL, 0);

	nla_put_string(request, NPAMP_A_EXPOSURE_SERVICE, name);
	return inside(sandbox, control_send(request, NULL, NULL));
}

static int pair_sandbox;

static bool exposed_start(void)
{
	pair_sandbox = namespace_new();
	return !expose(pair_sandbox, "pair", 0) || complain("cannot expose the service");
}

static bool exposed_connect(void)
{
	int listener = listen_service("pair", 1);

	client = inside(pair_sandbox, new_socket());
	if (listener < 0 || connect_service(client, "pair"))
		return complain("cannot connect: %m");
	server = accept(listener, NULL, NULL);
	close(listener);
	return server >= 0;
}

const struct transport exposed_transport = { exposed_start, exposed_connect };
