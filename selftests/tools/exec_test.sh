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
	contains "$(<"$tmp/err")" 'a retry is safe'
}

test_command_knows_its_caller_and_target()
{
	local pid

	serve lmos --exec 'echo "$NPAMP_CALLER_UID|$NPAMP_CALLER_PID|$NPAMP_CALLER_PEER|$NPAMP_TARGET|$NPAMP_CALLER_CGROUP"'
	lmos readProperty '"name":"on"' >"$tmp/message"
	setpriv --reuid 1234 npampctl call @lmos --proto lmos <"$tmp/message" >"$tmp/out" &
	pid=$!
	wait "$pid"
	contains "$(<"$tmp/out")" "\"1234|$pid||on|/"
}

test_cancel_from_another_host_stops_the_command()
{
	local address=npamp://127.0.0.1:7000 protocol

	export NPAMP_CONFIG=$tmp/config
	npampctl peer add self "$(npampctl identity)" --address 127.0.0.1
	npampd 2>"$tmp/daemon" &
	wait_until grep -q ready "$tmp/daemon"
	for protocol in nlip raw; do
		address=${address%?}${#protocol}
		rm -f "$tmp/pid"
		start npampctl serve "$address" --proto "$protocol" --exec \
			"echo \$NPAMP_CALLER_PEER:\$NPAMP_CALLER_UID >$tmp/caller; echo \$\$ >$tmp/pid; exec sleep 600"
		# The connection stays, so only the cancel can tell the service.
		python3 - "$address" "$protocol" "$tmp/pid" <<-'END'
		import asyncio, os, pathlib, sys, npamp
		async def main(address, protocol, file):
		    async with await npamp.connect(address, protocol) as connection:
		        exchange = connection.open(b"x")
		        while not (os.path.exists(file) and (pid := pathlib.Path(file).read_text())):
		            await asyncio.sleep(0.05)
		        exchange.cancel()
		        while os.path.exists(f"/proc/{int(pid)}"):
		            await asyncio.sleep(0.05)
		asyncio.run(asyncio.wait_for(main(*sys.argv[1:]), 60))
		END
		assert_eq self: "$(<"$tmp/caller")"
	done
}

test_command_that_ignores_a_cancel_is_killed()
{
	serve raw --exec "sh -c 'trap \"\" TERM; echo \$\$ >$tmp/pid; exec sleep 600'; true"
	npampctl call @raw --proto raw </dev/null &
	wait_until test -s "$tmp/pid"
	kill $!
	wait_until is_gone "$tmp/pid"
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

test_redirect_on_the_same_service_is_followed()
{
	serve nlip --cgi --exec '
		case $NPAMP_METHOD in
		*/nlip) printf "Status: 307\nLocation: /nlip/\n\nmoved" ;;
		*/see) printf "Status: 303\nLocation: /nlip/\n\n" ;;
		*/away) printf "Status: 307\nLocation: //other/nlip/\n\n" ;;
		*/loop*) printf "Status: 308\nLocation: ${NPAMP_METHOD#* }p\n\n" ;;
		*) printf "\n$NPAMP_METHOD "; cat
		esac'
	assert_eq "POST /nlip/ $hello" "$(call nlip <<<"$hello")"
	fails 3 'HTTP status 303, to /nlip/' call nlip --method /see <<<"$hello"
	fails 3 'HTTP status 307, to //other' call nlip --method /away <<<"$hello"
	fails 3 'HTTP status 308, to /looppppppp' call nlip --method /loop <<<"$hello"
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
	lmos error '"title":"No"' | tr -d '\n' >"$tmp/script"
	lmos readProperty | call lmos >"$tmp/both" 2>&1 || true
	assert_eq "$(<"$tmp/script")" "$(head -n 1 "$tmp/both")"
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
	echo '["\ud83d", 1e999]' >"$tmp/script"
	contains "$(lmos readProperty | call lmos)" ':["\ud83d", 1e999]}'
	echo '12" pizza' >"$tmp/script"
	contains "$(lmos readProperty | call lmos)" '"12\" pizza"}'
}

agree
tap_main "$@"
