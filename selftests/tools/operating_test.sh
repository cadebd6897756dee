#!/bin/bash
# SPDX-License-Identifier: MIT
# Follows the recipes of the operator's manual.
# shellcheck disable=SC2317
# shellcheck source=selftests/tools/follow.sh
. selftests/tools/follow.sh

test_manual()
{
	follow Documentation/operating.md 40
}

test_sandboxes()
{
	load </dev/null
	follow Documentation/sandboxes.md 20
}

test_targets()
{
	load </dev/null
	follow Documentation/targets.md 10
}

test_rates()
{
	load </dev/null
	follow Documentation/rates.md 5
}

test_checking()
{
	follow Documentation/checking.md 10
}

test_readme()
{
	load </dev/null
	open_tmp
	follow README.md 10
}

# Whether the user 1000 can write now, if a service starts.
write_passes()
{
	local passed=false

	[[ -e /sys/module/npamp && $(npampctl agreement) == *nlip* ]] || return 1
	serve nlip --echo
	! setpriv --reuid 1000 npampctl call @nlip --proto nlip <<<"$hello" || passed=true
	kill $!
	wait $! || true
	$passed
}

# The guest has no systemd, and its module is not installed.
test_upgrade_has_no_instant_without_the_rules()
{
	local line lines=0

	modprobe()
	{
		if [ "$1" = -r ]; then rmmod npamp; else insmod "$NPAMP_MODULE"; fi
	}
	systemctl()
	{
		[ "$*" != 'restart npamp' ] || { modprobe npamp; npampctl apply etc/npamp.conf; }
	}

	npampctl apply etc/npamp.conf
	write_passes
	npampctl policy add --uid 1000 --max-effect read_only
	while read -r -u 3 line; do
		eval "$line"
		! write_passes || fail "a write passed after: $line"
		((++lines))
	done 3< <(awk '/^## / { under = /Upgrading/ } /^```/ { inside = /sh/; next } under && inside' \
		Documentation/install.md)
	[ "$lines" -gt 4 ]
	npampctl policy | grep 1000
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
