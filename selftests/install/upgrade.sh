# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034,SC2154
# The cases of an upgrade from the packages of 0.1.0.  "guest" runs them.
#
# Two probers run throughout; see prober.c.  A rule in npamp.conf confines "filed", and a
# rule that was added by hand confines "manual", which therefore does not start at boot.

before_reboot=(release_installs fixtures_are_as_the_release_writes_them release_is_in_use
	       packages_are_upgraded new_tools_work_with_the_old_module module_is_replaced)
after_reboot=(all_is_as_before_after_a_reboot no_write_ever_arrived)

stored=/mnt/fixtures/0.1.0
address=npamp://127.0.0.1:7000

# keeps_reading PROBER...: each has ten more rounds in which only its read arrives.
keeps_reading()
{
	local name seen

	for name; do
		seen=$(wc -l <"/var/log/prober-$name")
		wait_until awk -v seen="$seen" \
			'NR > seen && /confined/ { n++ } END { exit n < 10 }' "/var/log/prober-$name"
	done
}

# rounds PROBER: the outcomes that it has had.
rounds()
{
	sort -u "/var/log/prober-$1" | xargs
}

# The stored file has ingress call $address, and admit the user 1000.
gateway_reaches_a_peer()
{
	assert_eq "$hello" "$(setpriv --reuid 1000 python3 -c 'import sys, urllib.request as web
print(web.urlopen(web.Request("http://127.0.0.1:8080/nlip", sys.argv[1].encode(),
	{"Content-Type": "application/json"})).read().decode())' "$hello")"
}

serve_peers()
{
	npampctl serve $address --proto nlip --echo &
	wait_until npampctl doctor $address
}

# The module of 0.1.0 has no exposures.
loaded_module()
{
	grep -q 'exposure.*\[npamp\]' /proc/kallsyms && echo new || echo old
}

test_release_installs()
{
	apt-get install -y /mnt/released/*.deb
	assert_eq 'npampctl 0.1.0' "$(npampctl --version)"
	assert_eq old "$(loaded_module)"
}

test_fixtures_are_as_the_release_writes_them()
{
	local key

	diff $stored/shipped.conf /etc/npamp/npamp.conf
	unshare --net sh -c 'npampctl apply /mnt/fixtures/version-1.conf && npampctl save' |
		diff $stored/saved.conf -
	export NPAMP_CONFIG=$tmp/npamp
	npampctl identity
	# The keys differ in their 32 octets of secret alone.
	for key in "$NPAMP_CONFIG/identity.pem" $stored/public-test-key.pem; do
		sed -E '2s/^(.{21}).{43}$/\1/' "$key" | sha256sum
	done | uniq -d | grep .
	unshare --net sh -e $stored/peers.sh
	diff $stored/peers "$NPAMP_CONFIG/peers"
	npampctl peer --json | diff $stored/peers.json -
}

test_release_is_in_use()
{
	install -t /usr/local/bin /mnt/prober
	cat >/etc/systemd/system/prober@.service <<-EOF
	[Unit]
	# It starts as early as it can, and does not wait for the rules.
	DefaultDependencies=no
	After=local-fs.target
	[Service]
	ExecStart=/usr/local/bin/prober
	User=nobody
	StandardOutput=append:/var/log/prober-%i
	Slice=system.slice
	[Install]
	WantedBy=sysinit.target
	EOF
	echo 'policy add --cgroup /system.slice/prober@filed.service --max-effect read_only' \
		>>/etc/npamp/npamp.conf
	systemctl reload npamp
	npampctl policy add --cgroup /system.slice/prober@manual.service --max-effect read_only
	systemctl enable --now prober@filed
	systemctl start prober@{manual,free}
	keeps_reading filed manual
	# Without a rule the write does arrive.
	wait_until grep -q breach /var/log/prober-free
	systemctl stop prober@free

	npampctl peer add self "$(npampctl identity)" --address 127.0.0.1
	install -D -m 644 $stored/gateway.conf /etc/npamp/gateway/in.conf
	sed -i s/192.0.2.2/127.0.0.1/ /etc/npamp/gateway/in.conf
	systemctl enable --now npamp-gateway@in
	serve_peers
	gateway_reaches_a_peer
	recipe 'A first call'
	find /etc/npamp -type f -exec sha256sum {} + >stored.sha256
	npampctl save >saved.conf
}

test_packages_are_upgraded()
{
	local answer

	# One association lasts from before the upgrade until after it.
	coproc npampctl call @echo --proto nlip --lines
	echo "$hello" >&"${COPROC[1]}"
	read -r -u "${COPROC[0]}" answer
	cp -r /mnt/build .
	recipe 'Installing packages'
	echo "$hello" >&"${COPROC[1]}"
	read -r -u "${COPROC[0]}" answer
	assert_eq "$hello" "$answer"

	assert_eq "npampctl $(dpkg-query -Wf '${Version}' npamp)" "$(npampctl --version)"
	[ "$(npampctl --version)" != 'npampctl 0.1.0' ]
	assert_eq "npamp/$(dpkg-query -Wf '${Version}' npamp)" "$(dkms status | cut -d, -f1)"
	grep -x npamp /run/reboot-required.pkgs
	sha256sum -c stored.sha256
	keeps_reading filed manual
	assert_eq 'confined confined' "$(rounds filed) $(rounds manual)"
}

test_new_tools_work_with_the_old_module()
{
	assert_eq old "$(loaded_module)"
	npampctl save | diff saved.conf -
	npampctl sockets | grep @echo
	npampctl peer | grep self
	unshare --net npampctl apply /etc/npamp/npamp.conf
	assert_eq "$hello" "$(call @echo)"
	python3 -c 'import npamp'
	serve_peers
	gateway_reaches_a_peer
}

test_module_is_replaced()
{
	systemctl stop npamp-gateway@in
	recipe 'Upgrading a module in use'
	assert_eq new "$(loaded_module)"
	npampctl save | diff saved.conf -
	keeps_reading filed manual
	systemctl start npamp-gateway@in
	serve_peers
	gateway_reaches_a_peer
}

test_all_is_as_before_after_a_reboot()
{
	assert_eq new "$(loaded_module)"
	keeps_reading filed
	sha256sum -c stored.sha256
	wait_until systemctl is-active npamp-gateway@in
	serve_peers
	gateway_reaches_a_peer
	assert_eq '' "$(systemctl --failed --no-legend 'npamp*')"
}

# The probers were idle while no module was loaded, and while it had no configuration.
test_no_write_ever_arrived()
{
	assert_eq 'confined idle' "$(rounds filed)"
	assert_eq 'confined idle' "$(rounds manual)"
	sort /var/log/prober-{filed,manual} | uniq -c >/dev/ttyS1
}
