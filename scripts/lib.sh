# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Paths and helpers that the other scripts source.

top=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
cache=${NPAMP_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/npamp}
export top cache

# Debian keeps modprobe and depmod outside an ordinary user's PATH.
PATH=$PATH:/usr/sbin:/sbin

say()
{
	printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die()
{
	say "$*"
	exit 1
}

# quietly LOG COMMAND...: show the command's output only if it fails.
quietly()
{
	local log=$1

	shift
	"$@" >"$log" 2>&1 && return
	tail -n 40 "$log" >&2
	die "$1 failed; its output is in $log"
}
