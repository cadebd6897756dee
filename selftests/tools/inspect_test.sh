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
	fresh_agreements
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
		grep -E ' 1 +rule_ceiling +1000 +[0-9]+ +- +@raw +raw +a b=\\x1b\[2J\\x0a" +1 +- +no$'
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

# Prints the keys "$@" of each line of the audit.
audited()
{
	python3 -Sc 'import json, sys
for line in map(json.loads, open(sys.argv[1])):
    print(*(line.get(key) for key in sys.argv[2:]))' "$tmp/served" "$@"
}

test_audit_has_a_line_for_each_call_and_refusal()
{
	fresh
	serve nlip --exec '[ "$NPAMP_METHOD" != "GET /broken" ] && echo answer'
	npampctl policy add --target /private --deny
	npampctl policy add --uid 1000 --max-effect non_idempotent_write
	start npampctl monitor --calls --json
	setpriv --reuid 1000 npampctl call @nlip --proto nlip --method 'POST /a?key=secret' \
		<<<'"secret"'
	fails 1 '' call nlip --method 'GET /private/a?key=secret' </dev/null
	fails 1 '' call nlip --method 'GET /broken' </dev/null
	kill $!
	wait $!
	assert_eq 'call 1000 @nlip /a non_idempotent_write 2 ok
refused 0 @nlip /private/a read_only 1 refused
call 0 @nlip /broken read_only None failed' \
		"$(audited event uid service target effect rule outcome)"
	grep -E '"method":"POST",.*"duration_us":[1-9][0-9]*,"request_bytes":[1-9][0-9]*,"response_bytes":[1-9]' \
		"$tmp/served"
	! grep -E 'secret|answer' "$tmp/served" || fail 'it has a payload or a query'
}

test_audit_counts_every_line_that_it_loses()
{
	local monitor calls=30000

	fresh
	serve raw --echo
	npampctl policy add --proto raw --deny
	start npampctl monitor --calls
	monitor=$!
	kill -STOP "$monitor"
	"$agent" @raw raw repeat "$calls" notify read_only m '' '{}' >/dev/null
	kill -CONT "$monitor"
	wait_until grep ^lost "$tmp/served"
	"$agent" @raw raw notify read_only last '' '{}'
	wait_until grep method=last "$tmp/served"
	assert_eq $((calls + 1)) \
		"$(awk -F count= '{ sum += /^lost/ ? $2 : 1 } END { print sum }' "$tmp/served")"
}

test_prometheus_has_each_service_with_its_latencies()
{
	local name=npamp_service_duration_seconds

	fresh
	serve nlip --echo
	call nlip <<<"$hello"
	call nlip <<<"$hello"
	fails 1 SafetyPolicy call nlip --effect none <<<"$hello"
	npampctl stats --prometheus >"$tmp/metrics"
	grep -Fx 'npamp_service_calls_total{service="@nlip",outcome="ok"} 2' "$tmp/metrics"
	grep -Fx 'npamp_service_calls_total{service="@nlip",outcome="failed"} 0' "$tmp/metrics"
	grep -Fx 'npamp_service_refusals_total{service="@nlip"} 1' "$tmp/metrics"
	grep -Fx "# TYPE $name histogram" "$tmp/metrics"
	grep -Fx "${name}_bucket{service=\"@nlip\",le=\"+Inf\"} 2" "$tmp/metrics"
	grep -Fx "${name}_count{service=\"@nlip\"} 2" "$tmp/metrics"
	grep -E "^${name}_sum.* [0-9.]*[1-9]" "$tmp/metrics"
	sed -nE "s/^${name}_bucket.*le=\"([0-9.e-]+)\"} /\\1 /p" "$tmp/metrics" >"$tmp/buckets"
	[ "$(wc -l <"$tmp/buckets")" -gt 5 ]
	sort -cgu -k 1,1 "$tmp/buckets"
	sort -csn -k 2,2 "$tmp/buckets"
}

test_doctor_names_a_rule_whose_target_no_service_has()
{
	fresh
	echo '{"title":"lamp","actions":{"openValve":{}}}' >"$tmp/td"
	npampctl policy add --service @lmos --target openValve --deny
	npampctl policy add --target /any/path --deny
	npampctl doctor | grep -E '^unused +rules +rule 1: no service has the target "openValve"'
	serve lmos --echo --td "$tmp/td"
	! npampctl doctor | grep rules || fail 'the rules are good'
	npampctl policy add --target openvalve --deny
	fails 1 '' npampctl doctor
	grep -E '^fault +rules +rule 3: no service has the target "openvalve"$' "$tmp/out"
}

test_prometheus_has_every_counter_and_reason()
{
	local name='npamp_[a-z_]+'

	npampctl stats --prometheus >"$tmp/metrics"
	! grep -vE "^(# HELP $name .+|# TYPE $name (gauge|counter|histogram)|$name(\\{reason=\"[a-z_]+\"\\})? [0-9]+)$" \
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

# Starts npampd in the namespace $1, with the folder $tmp/$1.
start_host()
{
	ip netns add "$1"
	npampctl -n "$1" agreement add nlip --id 0x10
	ip netns exec "$1" npampd --config "$tmp/$1" &
	wait_until eval "on $1 doctor | grep 'npampd is attached'"
}

on()
{
	NPAMP_CONFIG=$tmp/$1 npampctl -n "$@"
}

test_doctor_finds_that_the_peer_does_not_list_our_key()
{
	local address=npamp://192.0.2.2:7000

	start_host near
	start_host far
	ip link add eth0 netns near type veth peer eth0 netns far
	ip -n near -batch - <<<$'address add 192.0.2.1/24 dev eth0\nlink set eth0 up'
	ip -n far -batch - <<<$'address add 192.0.2.2/24 dev eth0\nlink set eth0 up'
	start npampctl -n far serve "$address" --proto nlip --echo
	on near peer add far "$(on far identity)" --address 192.0.2.2
	fails 1 '' on near doctor "$address"
	contains "$(<"$tmp/out")" "fix:  npampctl peer add NAME $(on near identity)  # on 192.0.2.2"
	on far peer add near "$(on near identity)"
	on near doctor "$address"
	ip netns del near
	ip netns del far
}

test_another_folder_than_the_daemons_is_refused()
{
	local key

	export NPAMP_CONFIG=$tmp/other
	key=$(npampctl identity)
	start_host ward
	on ward peer add a "$key"
	on ward peer add b "$(on ward identity)"
	fails 1 'set NPAMP_CONFIG' npampctl -n ward peer add c "$key"
	fails 1 'set NPAMP_CONFIG' ip netns exec ward npampctl peer del a
	fails 1 'set NPAMP_CONFIG' npampctl -n ward peer
	fails 1 'set NPAMP_CONFIG' npampctl -n ward identity
	[ ! -e "$NPAMP_CONFIG/peers" ]
	contains "$(npampctl -n ward doctor)" "does not use $NPAMP_CONFIG"
	contains "$(on ward doctor)" '2 keys listed'
	ip netns del ward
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
	npampctl refusals | grep -E "rule_ceiling +- +- +self +$address +lmos +writeProperty +1 "

	npampctl policy add --position 1 --peer self --deny
	fails 1 '' npampctl call "$address" --proto lmos <<<"$reading"
	npampctl refusals | grep -E "rule_denied +- +- +self +$address +- +- +1 +- +no$"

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
