#!/bin/bash
# SPDX-License-Identifier: MIT
# npampctl exchanges, refusals, monitor, doctor and stats --prometheus.
# shellcheck disable=SC2016,SC2317
# shellcheck source=selftests/tools/common.sh
. selftests/tools/common.sh

hostile=$'a b=\e[2J\n"'

fresh()
{
	export NPAMP_CONFIG=$tmp/config
	load </dev/null
	agree
}

# Runs the commands that the doctor gives.
mend()
{
	fails 1 '' npampctl doctor "$@"
	sed -n '/^fault/{n;s/^ *fix: *//p}' "$tmp/out" | bash -e
}

test_exchanges_show_owner_state_and_escaped_method()
{
	fresh
	serve feed --stream --exec 'echo one; exec sleep 600'
	npampctl call @feed --proto feed --effect read_only --method "$hostile" \
		</dev/null >"$tmp/events" &
	wait_until test -s "$tmp/events"
	npampctl exchanges |
		grep -E "^[0-9]+ +0 +$(initial_pid $!) +local +- +@feed +feed +"'a b=\\x1b\[2J\\x0a" +streaming +[0-9]+ +1$'
	contains "$(npampctl exchanges --json)" '"method":"a b=\u001B[2J\n\"","effect":"read_only"'
}

test_refusals_name_the_rule_as_it_was()
{
	fresh
	serve raw --echo
	npampctl policy add --uid 1000 --proto raw --max-effect read_only
	fails 1 'npampctl refusals' setpriv --reuid 1000 \
		npampctl call @raw --proto raw --effect read_only --method "$hostile" <<<secret
	npampctl policy del 1
	npampctl refusals |
		grep -E ' 1 +rule_ceiling +1000 +[0-9]+ +- +@raw +raw +a b=\\x1b\[2J\\x0a" +1$'
	npampctl refusals --json >"$tmp/json"
	grep -E '"time":"[-0-9]{10}T[:0-9]{8}\.[0-9]{3}Z"' "$tmp/json"
	contains "$(<"$tmp/json")" '"rule":1,"rule_text":"--uid 1000 --proto raw --max-effect read_only"'
	! grep secret "$tmp/json" || fail 'it has the payload'
}

test_monitor_prints_a_line_for_each_event()
{
	fresh
	serve raw --echo
	start npampctl monitor
	start npampctl monitor --json
	npampctl policy add --proto raw --deny
	fails 1 SafetyPolicy call raw --effect read_only --method "$hostile" </dev/null
	wait_until eval '[ $(grep -c closed "$tmp/served") = 4 ]'
	assert_eq 'changed opened opened refused closed closed' \
		"$(grep -o '^[a-z]*' "$tmp/served" | xargs)"
	contains "$(grep ^refused "$tmp/served")" \
		' service=@raw kind=request protocol=raw method=$'\''a b=\x1b[2J\x0a"'\'' '
	grep '^{"event":"refused",.*"reason":"rule_denied",.*"rule":1,.*}$' "$tmp/served"
	fails 1 CAP_NET_ADMIN unshare --map-root-user --net npampctl monitor
}

test_monitor_says_when_events_were_lost()
{
	local monitor

	start npampctl monitor
	monitor=$!
	kill -STOP "$monitor"
	python3 -Sc 'import _socket
for _ in range(1500): _socket.socketpair(13, _socket.SOCK_SEQPACKET)' || true
	kill -CONT "$monitor"
	wait_until grep ^lost "$tmp/served"
	load </dev/null
	wait_until grep ^changed "$tmp/served"
	assert_eq 1 "$(grep -c ^lost "$tmp/served")"
}

test_prometheus_has_every_counter_and_reason()
{
	local name='npamp_[a-z_]+'

	npampctl stats --prometheus >"$tmp/metrics"
	! grep -vE "^(# HELP $name .+|# TYPE $name (gauge|counter)|$name(\\{reason=\"[a-z_]+\"\\})? [0-9]+)$" \
		"$tmp/metrics" || fail 'not the text format'
	assert_eq '' "$(grep -v '^#' "$tmp/metrics" | cut -d' ' -f1 | sort | uniq -d)"
	grep -x '# TYPE npamp_buffers gauge' "$tmp/metrics"
	grep -x 'npamp_refusals_total{reason="tls_rekey"} 0' "$tmp/metrics"
	grep -x "npamp_requests_total $(npampctl stats | awk '$1 == "requests" { print $2 }')" \
		"$tmp/metrics"
}

test_doctor_mends_agreements_and_files()
{
	export NPAMP_CONFIG="$tmp/it's here"

	load </dev/null
	npampctl identity
	cp etc/npamp.conf "$NPAMP_CONFIG"
	chmod 644 "$NPAMP_CONFIG/identity.pem"
	chmod 777 "$NPAMP_CONFIG"
	mend
	assert_eq 3 "$(grep -c ^fault "$tmp/out")"
	serve lmos --echo
	npampctl doctor @lmos --json >"$tmp/json"
	contains "$(<"$tmp/json")" '{"status":"unused","check":"daemon",'
	contains "$(<"$tmp/json")" "pid $(initial_pid $!) listens at @lmos, up to non_idempotent_write"
	npampctl agreement del lmos
	fails 1 '' npampctl doctor @lmos
	contains "$(<"$tmp/out")" 'carries lmos, which has no agreement'
}

test_doctor_stays_in_the_namespace_that_it_is_given()
{
	fresh
	ip netns add ward
	mend -n ward
	contains "$(npampctl -n ward agreement)" nlip
	ip netns del ward
	fails 1 '' setpriv --reuid 1000 npampctl doctor
	contains "$(<"$tmp/out")" 'sudo npampctl doctor'
}

test_doctor_follows_a_connection_between_hosts()
{
	local address=npamp://127.0.0.1:7000 key

	# diagnosis TEXT
	diagnosis()
	{
		fails 1 '' npampctl doctor "$address"
		contains "$(tail -n 2 "$tmp/out")" "$1"
	}

	fresh
	diagnosis 'systemctl start npampd'
	key=$(npampctl identity)
	npampctl peer add self "$key"
	npampd &
	wait_until npampctl doctor
	diagnosis 'peer add NAME KEY --address 127.0.0.1'
	npampctl peer add self --address 127.0.0.1
	diagnosis 'must listen on port 7000'
	start npampctl serve "$address" --proto nlip --echo
	contains "$(npampctl doctor "$address")" 'is the peer self, which proved its key'

	npampctl call "$address" --proto nlip --lines <(echo '{}'; exec sleep 600) >"$tmp/echo" &
	wait_until test -s "$tmp/echo"
	assert_eq 'in self out self' "$(npampctl exchanges | awk 'NR > 1 { print $4, $5 }' | sort | xargs)"
	contains "$(npampctl sockets --json)" '"send_epoch":0,"recv_epoch":0,"cgroup":"/"}'
}

test_rules_hold_between_hosts()
{
	local address=npamp://127.0.0.1:7001 reading

	reading=$(lmos readProperty '"name":"on"')
	fresh
	npampctl peer add self "$(npampctl identity)" --address 127.0.0.1
	npampd &
	wait_until npampctl doctor
	start npampctl serve "$address" --proto lmos --echo

	# The other host might not compare the method, so even a read is a claim.
	npampctl policy add --uid 0 --max-effect read_only
	fails 1 SafetyPolicy npampctl call "$address" --proto lmos <<<"$reading"

	npampctl policy del 1
	npampctl policy add --peer self --max-effect read_only
	npampctl call "$address" --proto lmos <<<"$reading"
	fails 1 SafetyPolicy npampctl call "$address" --proto lmos \
		<<<"$(lmos writeProperty '"name":"on","value":true')"
	npampctl refusals | grep -E "rule_ceiling +- +- +self +$address +lmos +writeProperty +1$"

	npampctl policy add --position 1 --peer self --deny
	fails 1 '' npampctl call "$address" --proto lmos <<<"$reading"
	npampctl refusals | grep -E "rule_denied +- +- +self +$address +- +- +1$"

	npampctl policy add --position 1 --service "$address" --uid 0 --deny
	fails 1 SafetyPolicy npampctl call 'npamp://[::ffff:127.0.0.1]:7001' --proto lmos <<<"$reading"
}

test_doctor_and_monitor_notice_that_the_module_is_gone()
{
	start npampctl monitor
	wait_until rmmod npamp
	npampctl doctor >"$tmp/findings" || true
	insmod "$NPAMP_MODULE"
	contains "$(<"$tmp/findings")" 'fix:  modprobe npamp'
	fails 1 '' wait $!
}

tap_main "$@"
