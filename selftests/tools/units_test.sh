#!/bin/bash
# SPDX-License-Identifier: MIT
# The units, and the manual's own, under a systemd that runs as a container's first process.
# shellcheck disable=SC2016,SC2317
# shellcheck source=selftests/tools/common.sh
. selftests/tools/common.sh

# The container's /etc has only what is put in $tmp/etc, and these.
prepare()
{
	mkdir -p "$tmp"/{etc/{npamp,sysctl.d,systemd/system},bin,empty}
	cp /etc/{passwd,group,nsswitch.conf,os-release,ld.so.cache} "$tmp/etc"
	echo 'npamp:x:900:900::/:/bin/false' >>"$tmp/etc/passwd"
	echo 'npamp:x:900:' >>"$tmp/etc/group"
	echo 0123456789abcdef0123456789abcdef >"$tmp/etc/machine-id"
	cp build/bin/npampctl "$tmp/bin"
	cp etc/npamp.conf "$tmp/etc/npamp"
	units=$tmp/etc/systemd/system
	cp /lib/systemd/system/systemd-journald.s{ervice,ocket} "$units"
	for unit in npamp npamp-audit; do
		sed 's|/usr/bin/npamp|/usr/local/bin/npamp|; s|/sbin/modprobe|/bin/true|' \
			"etc/systemd/$unit.service" >"$units/$unit.service"
	done
	printf '[Unit]\nDefaultDependencies=no\n' | tee "$units"/{sysinit,basic}.target
}

# boot [COMMAND]...: systemd, after COMMAND such as nsenter.
boot()
{
	local cgroup=/sys/fs/cgroup/units-$BASHPID

	mkdir "$cgroup"
	"$@" unshare --pid --fork --kill-child --mount-proc sh -ec '
		echo 0 >"$1/cgroup.procs"
		mount --bind "$0/etc" /etc
		mount --bind "$0/bin" /usr/local/bin
		mount --bind build/lib /usr/local/lib
		mount -t tmpfs run /run
		mount -t tmpfs tmp /var/tmp
		printf "[Manager]\nDefaultEnvironment=LD_LIBRARY_PATH=/usr/local/lib\n" \
			>/etc/systemd/system.conf
		export container=test SYSTEMD_UNIT_PATH=/etc/systemd/system
		export SYSTEMD_GENERATOR_PATH=$0/empty SYSTEMD_ENVIRONMENT_GENERATOR_PATH=$0/empty
		exec unshare --cgroup --uts sh -ec "umount /sys/fs/cgroup
			mount -t cgroup2 none /sys/fs/cgroup
			exec /lib/systemd/systemd --unit basic.target --log-target journal --show-status=no"
		' "$tmp" "$cgroup" &
	# unshare ignores SIGTERM while it waits.
	# shellcheck disable=SC2064
	trap "kill -KILL $!; kill \$(jobs -p) 2>/dev/null || true; wait" EXIT
	wait_until find_first $!
	wait_until inside systemctl start systemd-journald.socket systemd-journald
}

find_first()
{
	first=$(children "$1")
	[ -n "$first" ]
}

inside()
{
	nsenter --target "$first" --all "$@"
}

logged()
{
	inside journalctl -o cat "${@:2}" | grep -E "$1"
}

# from_manual PATH: the file that sandboxes.md gives.
from_manual()
{
	awk -v head="# $1" '$0 == head { inside = 1 } /^```/ { inside = 0 } inside' \
		Documentation/sandboxes.md | grep . >"$tmp$1"
}

test_service_with_a_private_network_is_confined_and_audited()
{
	prepare
	from_manual /etc/systemd/system/forecaster.service
	from_manual /etc/npamp/forecaster.conf
	cat >"$tmp/bin/forecaster" <<-EOF
	#!/bin/sh
	echo '$(lmos invokeAction '"action":"getForecast"')' | npampctl call @farm --proto lmos
	echo '$(lmos invokeAction '"action":"openValve"')' | npampctl call @farm --proto lmos
	EOF
	chmod +x "$tmp/bin/forecaster"
	echo '{"id":"lamp","actions":{"getForecast":{"safe":true},"openValve":{}}}' >"$tmp/td"
	boot
	inside systemctl start npamp-audit || { logged .; false; }
	start npampctl serve @farm --proto lmos --td "$tmp/td" --exec 'echo 21'
	inside systemctl start forecaster || { logged .; false; }
	wait_until logged '"event":"refused".*forecaster.service.*"target":"openValve"' -t npamp-audit
	logged '"event":"call".*forecaster.service.*"target":"getForecast".*"outcome":"ok"' \
		-t npamp-audit
	wait_until logged '"output":21'
}

test_gateways_keep_their_options_and_wait_for_their_address()
{
	local confs=$tmp/etc/npamp/gateway users

	prepare
	cp build/bin/npamp-gateway "$tmp/bin"
	sed 's|/usr/bin/npamp|/usr/local/bin/npamp|' etc/systemd/npamp-gateway@.service \
		>"$units/npamp-gateway@.service"
	mkdir "$confs" "$units/npamp-gateway@out.service.d"
	(umask 077; echo 'Authorization: Bearer key' >"$tmp/etc/npamp/key")
	printf '[Service]\nLoadCredential=key:/etc/npamp/key\n' \
		>"$units/npamp-gateway@out.service.d/key.conf"
	cat >"$confs/out.conf" <<-'EOF'
	ARGS=egress --proto model --listen @out --to http://127.0.0.1:1 \
	--header-credential key --allow-uid any --max-effect read_only
	EOF
	tr -d "\\\\" <"$confs/out.conf" >"$confs/cut.conf"
	printf 'ARGS=ingress --proto model --to @out --listen %s\r\n' \
		'192.0.2.9:8080 --allow-remote' >"$confs/in.conf"
	npampctl agreement add model --id 0x20 --class http
	boot
	# systemd passes credentials by a mount, and in a container shares none by itself.
	inside mount --make-rshared /run
	inside systemctl start npamp-gateway@out || { logged .; false; }
	inside systemctl start --no-block npamp-gateway@{cut,in}
	wait_until logged 'cut.conf:2: systemd would ignore this line'
	# By default, systemd gives up after five starts.
	wait_until logged 'restart counter is at 6' -u npamp-gateway@in
	ip address add 192.0.2.9/32 dev lo
	wait_until logged 'npamp-gateway: ready' -u npamp-gateway@in
	curl -s -d '{}' http://192.0.2.9:8080/nlip | grep SafetyPolicy
	users=$(inside systemctl show --value -p UID npamp-gateway@{in,out} | grep . | sort -u)
	assert_eq 2 "$(wc -l <<<"$users")"
}

test_sysctls_are_applied_after_the_module_is_loaded()
{
	local host=(nsenter --net="$NPAMP_INITIAL_NETNS") file=/proc/sys/net/npamp/resume_seconds
	local before found

	prepare
	echo 'version 1' >"$tmp/etc/npamp/npamp.conf"
	echo 'net.npamp.resume_seconds = 77' >"$tmp/etc/sysctl.d/agents.conf"
	before=$("${host[@]}" cat "$file")
	boot "${host[@]}"
	inside systemctl start npamp || { logged .; false; }
	found=$("${host[@]}" cat "$file")
	"${host[@]}" tee "$file" <<<"$before"
	assert_eq 77 "$found"
}

tap_main "$@"
