# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034,SC2154
# The cases of a first installation, from packages or from source.  "guest" runs them.

before_reboot=(installs first_call library_and_binding_are_found
	       daemon_shakes_hands_in_its_sandbox apparmor_names_the_family agent_is_confined
	       sandbox_is_audited bad_file_leaves_the_rules module_is_signed module_is_replaced)
after_reboot=(rules_precede_agents_at_boot removal_leaves_only_the_keys)

test_installs()
{
	assert_eq '' "$(type -p npampctl; modinfo -n npamp 2>/dev/null)"
	if [ "$way" = packages ]; then
		cp -r /mnt/build .
		recipe 'Installing packages'
	else
		mkdir -p .cache/npamp
		cp -r /mnt/{openssl,yyjson} .cache/npamp
		cp -r /mnt/npamp.git .
		recipe 'Installing from source'
		# Nothing that is installed may depend on the clone.
		mv npamp npamp.away
	fi
	dkms status npamp | grep "$(uname -r).*: installed"
}

test_first_call()
{
	recipe 'A first call' >answer
	assert_eq "$hello" "$(tail -n 1 answer)"
}

test_library_and_binding_are_found()
{
	apt-get install -y gcc libc6-dev pkg-config
	zcat -f /usr/{local/,}share/man/man3/libnpamp.3* 2>/dev/null >page || true
	# shellcheck disable=SC2046
	sed -n '/^\.EX/,/^\.EE/{/^\./d; s/\\&//; s/\\-/-/g; p}' page |
		cc -o example -x c - $(pkg-config --cflags --libs npamp)
	assert_eq '{}' "$(./example)"
	python3 -c 'import npamp'
}

test_daemon_shakes_hands_in_its_sandbox()
{
	local address=npamp://127.0.0.1:7000

	assert_eq npamp "$(stat -c %U "/proc/$(systemctl show -P MainPID npampd)")"
	npampctl peer add self "$(npampctl identity)" --address 127.0.0.1
	npampctl serve $address --proto nlip --echo &
	wait_until npampctl doctor $address
	npampctl peer add self "$(npampctl identity next)"
	npampctl identity rotate
	systemctl reload npampd
	assert_eq "$hello" "$(call $address systemd-run -qP -p DynamicUser=yes \
		-p RestrictAddressFamilies=AF_NETBEUI)"
	journalctl --sync
	! journalctl -u npampd | grep -E 'cannot|previous' || fail 'it lacks a permission'
	for unit in npamp npampd; do
		systemd-analyze security --threshold=30 $unit
	done
}

test_apparmor_names_the_family()
{
	local address=npamp://127.0.0.1:7001

	npampctl serve $address --proto nlip --echo &
	wait_until npampctl doctor $address
	recipe AppArmor
	assert_eq "$hello" "$(call @echo aa-exec -p agent)"
	! call $address aa-exec -p agent || fail 'it needs no "network inet"'
	sed 's/network netbeui,/& network inet stream,/' /etc/apparmor.d/agent | apparmor_parser -r
	assert_eq "$hello" "$(call $address aa-exec -p agent)"
	grep -v netbeui /etc/apparmor.d/agent | apparmor_parser -r
	! call @echo aa-exec -p agent || fail 'it needs no "network netbeui"'
}

crawler_was_confined()
{
	npampctl refusals --json | grep '"rule_ceiling",[^}]*"/system.slice/crawler.service"'
}

test_agent_is_confined()
{
	cat >/usr/local/bin/crawler <<-EOF
	#!/bin/sh
	npampctl serve @crawler --proto nlip --echo &
	until npampctl call @crawler --proto nlip --method 'GET /' </dev/null; do sleep 1; done
	echo {} | npampctl call @crawler --proto nlip
	kill \$!
	EOF
	chmod +x /usr/local/bin/crawler
	recipe 'An agent as a service'
	wait_until crawler_was_confined
}

test_sandbox_is_audited()
{
	systemctl enable --now npamp-audit
	systemd-analyze security --threshold=30 npamp-audit
	assert_eq "$hello" "$(call @echo npampctl run --uid nobody --allow @echo=/nlip --)"
	wait_until eval 'journalctl -t npamp-audit -o cat | grep "\"uid\":65534,.*\"outcome\":\"ok\""'
	echo 'net.npamp.resume_seconds = 77' >/etc/sysctl.d/agents.conf
}

test_bad_file_leaves_the_rules()
{
	echo 'policy add --uid' >>/etc/npamp/npamp.conf
	! systemctl reload npamp || fail 'the reload succeeded'
	sed -i '$d' /etc/npamp/npamp.conf
	npampctl policy | grep crawler
}

test_module_is_signed()
{
	recipe 'Secure Boot'
}

test_module_is_replaced()
{
	npampctl policy add --uid 1234 --deny
	recipe 'Upgrading a module in use'
	assert_eq '[]' "$(npampctl refusals --json)"
	npampctl policy | grep 1234
	wait_until npampctl doctor
}

test_rules_precede_agents_at_boot()
{
	wait_until crawler_was_confined
	wait_until npampctl doctor
	[ "$(systemctl show -P ActiveEnterTimestampMonotonic npamp)" -le \
	  "$(systemctl show -P ActiveEnterTimestampMonotonic sysinit.target)" ]
	assert_eq 77 "$(</proc/sys/net/npamp/resume_seconds)"
	assert_eq '' "$(systemctl --failed --no-legend 'npamp*')"
}

test_removal_leaves_only_the_keys()
{
	if [ "$way" = packages ]; then
		recipe 'Removing packages'
	else
		mv npamp.away npamp
		recipe 'Removing a source installation'
	fi
	assert_eq '' "$(find /usr /var/lib/dkms -iname '*npamp*')"
	ls /etc/npamp/{identity.pem,peers}
	[ "$way" = source ] || [ ! -e /etc/npamp/npamp.conf ]
}
