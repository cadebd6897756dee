#!/bin/bash
# SPDX-License-Identifier: MIT
# npampctl serve --exec.
# shellcheck disable=SC2016,SC2317
# shellcheck source=selftests/tools/common.sh
. selftests/tools/common.sh

is_gone()
{
	! kill -0 "$(<"$1")" 2>/dev/null
}

test_reply_comes_from_the_program()
{
	serve nlip --exec 'echo "$NPAMP_METHOD|$NPAMP_EFFECT|$NPAMP_SCOPE|$NPAMP_CONTENT_TYPE"; tr a-z A-Z'
	assert_eq $'POST /nlip|non_idempotent_write|$(id)|application/json\nHI' \
		"$(call nlip --scope '$(id)' <<<hi)"
	assert_eq 'GET /a?b|read_only||' "$(call nlip --method 'GET /a?b' </dev/null)"
	contains "$(call nlip --method /nlip/upload/ --header 'Content-Type: image/png' <<<x)" \
		'POST /nlip/upload/|non_idempotent_write||image/png'
}

test_large_bodies_pass_both_pipes_at_once()
{
	head -c 1M /dev/urandom >"$tmp/big"
	serve raw --exec cat
	call raw "$tmp/big" | cmp - "$tmp/big"
	serve nlip --exec 'head -c 17M /dev/zero'
	assert_eq $((17 << 20)) "$(call nlip "$tmp/big" | wc -c)"
}

test_failing_program_is_not_a_reply()
{
	serve nlip --exec 'echo partial; exit 7'
	fails 1 'NotDelivered' call nlip <<<"$hello"
	contains "$(<"$tmp/err")" 'exited with status 7'
	assert_eq '' "$(<"$tmp/out")"
	serve raw --stream --exec 'echo partial; kill -KILL $$'
	fails 1 'killed by signal 9' call raw <<<x
	assert_eq partial "$(<"$tmp/out")"
}

test_killed_service_is_an_unknown_result()
{
	serve nlip --exec 'kill -KILL $PPID'
	fails 1 NotDelivered call nlip <<<"$hello"
	contains "$(<"$tmp/err")" 'the result is unknown'
}

# The first request can finish only once the second has run.
test_clients_are_served_at_once()
{
	mkfifo "$tmp/pipe"
	serve raw --exec "read a; if [ \$a = get ]; then touch $tmp/on; cat $tmp/pipe; else echo \$a >$tmp/pipe; fi"
	call raw <<<get >"$tmp/first" &
	wait_until test -e "$tmp/on"
	call raw <<<second
	wait $!
	assert_eq second "$(<"$tmp/first")"
}

test_jobs_are_bounded()
{
	serve raw --jobs 1 --exec "touch $tmp/on; sleep 600"
	npampctl call @raw --proto raw </dev/null &
	wait_until test -e "$tmp/on"
	fails 1 'too many commands' call raw </dev/null
}

test_ctrl_c_cancels_a_stream_and_its_program()
{
	local status=0

	serve nlip --stream --exec "echo \$\$ >$tmp/pid; echo first; exec sleep 600"
	npampctl call @nlip --proto nlip </dev/null >"$tmp/out" 2>"$tmp/err" &
	wait_until grep -qs first "$tmp/out"
	kill -INT $!
	wait $! || status=$?
	assert_eq '130 npampctl: cancelled' "$status $(<"$tmp/err")"
	wait_until is_gone "$tmp/pid"
}

test_timeout_names_the_deadline()
{
	serve raw --exec 'exec sleep 600'
	fails 1 'NotDelivered: the deadline passed' call raw --timeout 0.2 </dev/null
}

test_cgi_gives_the_status_and_headers()
{
	serve nlip --cgi --exec cat
	fails 3 'HTTP status 422' call nlip --verbose <<<$'Status: 422 No\r\nX-A: 1\r\n\r\nbody'
	assert_eq body "$(<"$tmp/out")"
	contains "$(<"$tmp/err")" 'x-a: 1'
	fails 3 'HTTP status 307, to /nlip/' call nlip <<<$'status: 307\nLocation: /nlip/\n'
	fails 1 'headers, then a blank line' call nlip <<<"$hello"
}

test_session_is_lines_in_and_out()
{
	serve nlip --exec 'while read -r n; do echo $((n * 2)); done; printf bye'
	assert_eq $'2\n4\nbye' "$(seq 2 | call nlip --lines)"
	serve feed --stream --exec 'seq 2'
	assert_eq $'1\n2' "$(call feed </dev/null)"
}

test_lmos_messages_are_sent_as_printed()
{
	local pending completed

	pending=$(lmos actionStatus '"status":"pending"')
	completed=$'{\n  "messageType": "actionStatus",\n  "messageId": "r",\n  "status": "completed"\n}'
	serve lmos --exec "cat $tmp/script"
	printf '%s\n' "$pending" "$completed" >"$tmp/script"
	assert_eq "$(<"$tmp/script")" "$(lmos invokeAction | call lmos --effect read_only)"
	lmos error '"title":"No"' >"$tmp/script"
	fails 3 'error of its own' call lmos < <(lmos readProperty)
	cmp "$tmp/script" "$tmp/out"
}

test_lmos_values_are_wrapped()
{
	serve lmos --exec "cat $tmp/script"
	printf '{\n "on": true\n}\n' >"$tmp/script"
	contains "$(lmos invokeAction | call lmos --effect read_only)" \
		$'"status":"completed","output":{\n "on": true\n}}'
	printf '1,"a":\n2\n' >"$tmp/script"
	contains "$(lmos readProperty '"name":"on"' | call lmos)" \
		'"name":"on","value":"1,\"a\":\n2"}'
	assert_eq 2 "$(lmos subscribeEvent | call lmos | grep -c '"messageType":"event"')"
	echo '12" pizza' >"$tmp/script"
	contains "$(lmos readProperty | call lmos)" '"12\" pizza"}'
}

agree
tap_main "$@"
