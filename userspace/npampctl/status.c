// SPDX-License-Identifier: MIT
/* Whether npampd runs in this network namespace, and with which folder. */
#include "config/folder.h"
#include "npampctl.h"

static int take_status(struct nlmsghdr *reply, void *arg)
{
	struct nlattr *attrs[NPAMP_A_STATUS_MAX + 1];
	struct status *status = arg;

	netlink_parse(reply, attrs);
	status->daemon = attrs[NPAMP_A_STATUS_DAEMON];
	status->other_folder = status->daemon && !folder_is_claimed(folder_default());
	status->peer_keys = netlink_number(attrs[NPAMP_A_STATUS_PEER_KEYS]);
	return 0;
}

int status_read(struct status *status)
{
	return kernel_try(kernel_request(NPAMP_CMD_STATUS_GET, 0), take_status, status);
}

const char *daemon_folder(void)
{
	struct status status;

	if (!status_read(&status) && status.other_folder)
		die("npampd in this network namespace does not use %s; %s", folder_default(),
		    "set NPAMP_CONFIG to its folder, which is that of its --config");
	return folder_default();
}
