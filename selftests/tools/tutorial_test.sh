#!/bin/bash
# SPDX-License-Identifier: MIT
# Follows the tutorial.  It lists the namespace's refusals, so no other case may come before it.
# shellcheck disable=SC2317
# shellcheck source=selftests/tools/follow.sh
. selftests/tools/follow.sh

# It starts as "make shell" does.
test_tutorial()
{
	npampctl apply etc/npamp.conf
	open_tmp
	cp userspace/examples/notes.py "$tmp"
	follow Documentation/tutorial.md 50
}

tap_main "$@"
