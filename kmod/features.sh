#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Print a header that says which interfaces this kernel has.  Distributions
# backport them, so each is tried; the arguments are the compiler's command.

probe()
{
	name=$1 header=$2 expression=$3
	shift 3
	if printf '#include <%s>\nunsigned long probe = sizeof(%s);\n' "$header" "$expression" |
	   "$@" -Werror=implicit-function-declaration -fsyntax-only -x c - 2>/dev/null; then
		echo "#define NPAMP_HAVE_$name"
	fi
}

probe UNALIGNED_H linux/unaligned.h int "$@"
probe RPS_H net/rps.h int "$@"
probe CRC32C linux/crc32.h 'crc32c(0, "", 0)' "$@"
probe ACCEPT_ARG net/sock.h 'struct proto_accept_arg' "$@"
probe SENDPAGE linux/net.h '((struct proto_ops *)0)->sendpage' "$@"
probe SOCKADDR_UNSIZED linux/socket.h 'struct sockaddr_unsized' "$@"
probe WQ_PERCPU linux/workqueue.h WQ_PERCPU "$@"
probe PERCPU_WQ linux/workqueue.h system_percpu_wq "$@"
probe TIMER_DELETE linux/timer.h '&timer_delete_sync' "$@"
probe SYSCTL_SIZE net/net_namespace.h '&register_net_sysctl_sz' "$@"
