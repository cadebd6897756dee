#!/bin/bash
# SPDX-License-Identifier: MIT
# Follows the console blocks of Documentation/operating.md in one shell.
# shellcheck disable=SC2317
# shellcheck source=selftests/tools/common.sh
. selftests/tools/common.sh

# Times, pids and the widths of columns vary.
settled()
{
	sed -E 's/^[-0-9]{10}T[:0-9]{8}(( +[^ ]+){3}) +[0-9]+/TIME\1 PID/; s/ +/ /g' "$1"
}

test_manual()
{
	local line

	awk '/^```/ { inside = /console/; next } inside' Documentation/operating.md >"$tmp/manual"
	export NPAMP_CONFIG=$tmp/config
	cd "$tmp"
	while IFS= read -r -u 3 line; do
		echo "$line"
		case $line in
		*' &')	eval "start ${line:2:-2}" ;;
		*)	eval "${line:2}" 2>&1 || true
			# A reply has no newline of its own.
			[ -z "$(tail -c 1 "$tmp/followed")" ] || echo ;;
		esac
	done 3< <(grep '^# ' manual) >followed
	diff <(settled "$tmp/manual") <(settled "$tmp/followed")
	[ "$(wc -l <"$tmp/manual")" -gt 40 ]
}

# shellcheck disable=SC2016
test_every_sysctl_has_its_stated_default_and_range()
{
	sed -nE 's/,//g; s/^\| `([a-z_]+)` \| ([0-9]+) \| ([0-9]+) to ([0-9]+) .*/\1 \2 \3 \4/p' \
		Documentation/operating.md | sort >"$tmp/stated"
	nsenter --net="$NPAMP_INITIAL_NETNS" bash -c '
		cd /proc/sys/net/npamp
		while read -r name _ least most; do
			read -r -N 64 usual <"$name"
			echo -n "$name" $usual
			for value in $((least - 1)) "$least" "$most" $((most + 1)); do
				! echo "$value" 2>/dev/null >"$name" || echo -n " $value"
			done
			echo $usual >"$name"
			echo
		done
		ls >&3' <"$tmp/stated" >"$tmp/found" 3>"$tmp/names"
	diff "$tmp/stated" "$tmp/found"
	cut -d' ' -f1 "$tmp/stated" | diff - "$tmp/names"
}

tap_main "$@"
