#!/bin/bash
# SPDX-License-Identifier: MIT
# npampctl run: what a command gets, and what is left when something is killed.
# shellcheck disable=SC2016,SC2317
# shellcheck source=selftests/tools/common.sh
. selftests/tools/common.sh

get=(request read_only 'GET /' '' "a3 01 01 02 'GET' 03 '/'")

test_user_is_real_and_has_no_privilege()
{
	assert_eq '65534 65534 nobody' "$(npampctl run --uid nobody -- sh -c 'echo $(id -u) $(id -G) $USER')"
	for user in "$jailed" 0; do
		npampctl run --uid "$user" -- cat /proc/self/status >"$tmp/status"
		assert_eq 5 "$(grep -cP '^Cap(Inh|Prm|Eff|Bnd|Amb):\t0+$' "$tmp/status")"
		grep -P '^NoNewPrivs:\t1$' "$tmp/status"
	done
	fails 1 'run it as root' setpriv --reuid 1000 npampctl run --uid 1000 -- true
}

test_streams_and_exit_status_are_passed_on()
{
	head -c 200000 /dev/urandom >"$tmp/in"
	fails 7 complaint jail sh -c 'cat; echo complaint >&2; exit 7' <"$tmp/in"
	cmp "$tmp/in" "$tmp/out"
	fails 137 '' jail -- sh -c 'kill -KILL $$'
	fails 127 'cannot run no-such' jail -- no-such
	fails 126 'cannot run /etc' jail -- /etc
	assert_eq '--help -n' "$(jail printf '%s %s' --help -n <&-)"
}

test_signals_are_passed_on()
{
	npampctl run --uid "$jailed" -- sh -c 'trap "echo usr1" USR1; trap "exit 9" TERM
		echo begun; while :; do sleep 600 & wait; done' >"$tmp/said" &
	wait_until grep begun "$tmp/said"
	kill -TSTP $!
	kill -USR1 $!
	wait_until grep usr1 "$tmp/said"
	kill -TERM $!
	fails 9 '' wait $!
}

test_interrupt_at_a_terminal_reaches_the_commands_children()
{
	python3 -Sc 'import os, pty, signal, sys
pid, fd = pty.fork()
if not pid:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.execvp(sys.argv[1], sys.argv[1:])
os.read(fd, 1)
os.write(fd, b"\3")
print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))' \
		npampctl run --uid "$jailed" -- \
		sh -c 'trap : INT; sh -c "echo; exec sleep 600"; exit $(($? - 100))' >"$tmp/status"
	assert_eq 30 "$(<"$tmp/status")"
}

test_files_are_read_only_and_tmp_is_private()
{
	open_tmp
	mkdir -m 777 "$tmp"/{hidden,shown,work,here} /dev/shm/mounted
	touch "$tmp"/{shown,here}/file
	(cd "$tmp/here" && jail --read ../shown --write ../work -- sh -ec '
		ls file ../shown/file; touch /tmp/own /var/tmp/own /dev/shm/own ../work/made
		mkdir /tmp/a; ln /tmp/own /tmp/a/link
		for path in ../hidden /dev/shm/mounted /run/npamp.ko; do test ! -e $path; done
		for path in new ../shown/new; do touch $path 2>&1 | grep Read-only; done')
	rmdir /dev/shm/mounted
	assert_eq "$jailed" "$(stat -c %u "$tmp/work/made")"
	[ ! -e /tmp/own ]
	assert_eq ro "$(jail findmnt -fno VFS-OPTIONS / | cut -d, -f1)"
}

test_programs_built_under_tmp_stay_visible()
{
	open_tmp
	mkdir "$tmp/bin"
	cp build/bin/npampctl "$tmp/bin"
	cp -a build/lib "$tmp"
	cp "$agent" "$tmp/own"
	fails 2 'usage: agent' env -C / -u LD_LIBRARY_PATH "$tmp/bin/npampctl" run --uid "$jailed" \
		-- "$tmp/own"
}

test_environment_holds_no_secret()
{
	SECRET=a GIVEN=b LC_TIME=C jail --env GIVEN --env SET=c=d -- env >"$tmp/env"
	assert_eq 'GIVEN=b HOME=/tmp LC_TIME=C SET=c=d' \
		"$(grep -E '^(SECRET|GIVEN|HOME|LC_TIME|SET)=' "$tmp/env" | sort | xargs)"
	grep -Fx "PATH=$PATH" "$tmp/env"
}

test_bad_usage_runs_nothing()
{
	load </dev/null
	fails 2 'needs --uid' npampctl run -- echo ran
	fails 2 'needs a command' jail --allow @a
	fails 2 'unknown option --alow' jail --alow @a -- echo ran
	fails 2 'begins with "@"' jail --allow files -- echo ran
	fails 2 'cannot be empty' jail --allow @files=a, -- echo ran
	fails 2 'no wildcards' jail --allow '@files=*' -- echo ran
	fails 2 'N/s, N/min or N/h' jail --rate 5 -- echo ran
	fails 2 'PORT=@SERVICE' jail --http 8080 -- echo ran
	fails 2 'given twice' jail --http 80=@a --http 80=@b -- echo ran
	fails 1 '@a does not listen' jail --http 80=@a -- echo ran
	fails 1 '@absent: ' jail --allow @absent -- echo ran
	assert_eq '' "$(<"$tmp/out")"
}

test_rate_is_one_budget_for_the_sandbox()
{
	fresh_agreements
	serve nlip --echo
	assert_eq 'response response response EDQUOT' \
		"$(jail --allow @nlip --rate 3/h -- sh -c '"$@"; "$@"' - \
			"$agent" @nlip nlip repeat 2 "${get[@]}" | xargs)"
	assert_eq response "$(jail --allow @nlip --rate 3/h -- "$agent" @nlip nlip "${get[@]}")"
}

test_agent_streams_from_its_model_and_never_sees_the_key()
{
	local key=sk-$RANDOM$RANDOM

	open_tmp
	load <<<'agreement add http --id 0x12 --class http'
	(umask 077 && echo "Authorization: Bearer $key" >"$tmp/key")
	mkdir -m 777 "$tmp/work"
	mkfifo -m 666 "$tmp/work/seen"
	start python3 selftests/tools/model_api.py 8000 "$tmp/key" "$tmp/work/seen"
	npamp-gateway egress --proto http --listen @model --to http://127.0.0.1:8000 \
		--allow-uid "$jailed" --header-file "$tmp/key" &
	wait_until npampctl doctor @model

	# The model sends its second event only when the agent has seen the first.
	jail --http 80=@model --read "$tmp" --write "$tmp/work" -- sh -c '
		curl -sSiN --json {} http://127.0.0.1/v1/messages | while read -r line; do
			echo "$line"
			case $line in *first*) echo >"$0/work/seen"; esac
		done
		curl -s -X TRACE http://127.0.0.1/v1/messages
		cat "$0/key" /proc/[0-9]*/environ /proc/[0-9]*/cmdline
		curl -s http://127.0.0.1:8000/ || echo "direct: $?"' "$tmp" >"$tmp/said" 2>&1
	grep -a -A 2 '^data: first' "$tmp/said" | grep '^data: second'
	grep -a 'direct: 7' "$tmp/said"
	! grep -a "$key" "$tmp/said" || fail 'the agent saw the key'

	assert_eq 403 "$(jail --allow @model=/v1/models --http 80=@model -- \
		curl -so /dev/null -w '%{http_code}' --json {} http://127.0.0.1/v1/messages)"
}

# The descendants of process $1, from its child down.
below()
{
	local child

	for child in $(children "$1"); do
		echo "$child"
		below "$child"
	done
}

# Starts a sandbox as $!, with the options and command "$@".  Each process in it
# holds the pipe $output, which therefore ends only when they all have gone.
start_jail()
{
	mkfifo "$tmp/pipe"
	npampctl run --uid "$jailed" "$@" >"$tmp/pipe" &
	exec {output}<"$tmp/pipe"
	rm "$tmp/pipe"
}

jail_has_gone()
{
	timeout 60 cat <&"$output" >"$tmp/rest" || fail 'a process is left'
	exec {output}<&-
}

no_association_is_left()
{
	[[ $(npampctl stats --json) == *'"associations":0,"exchanges":0,'* ]]
}

# A namespace takes its end of the pair along, and the other end goes with that.
test_killing_any_process_in_a_call_leaves_nothing()
{
	local victim processes service output number=0

	fresh_agreements
	npampctl reserve @nlip --uid 0
	npampctl save >"$tmp/before"
	start npampctl monitor --calls
	serve nlip --exec "touch $tmp/called; exec sleep 600"
	service=$!
	for victim in 0 1 2 3 service; do
		start_jail --allow @nlip -- "$agent" @nlip nlip "${get[@]}"
		wait_until rm "$tmp/called"
		mapfile -t processes < <(echo $!; below $!)
		assert_eq 4 ${#processes[@]}
		ip link add witness type veth peer inside netns "${processes[0]}"
		[ "$victim" = service ] && victim=$service || victim=${processes[victim]}
		kill -KILL "$victim"
		jail_has_gone
		wait_until eval '! ip link show witness'
		wait_until no_association_is_left
		((++number))
		wait_until eval '[ "$(grep -c ^call "$tmp/served")" = $number ]'
	done
	assert_eq NotDelivered "$(<"$tmp/rest")"
	assert_eq 5 "$(grep -cE "^call .* uid=$jailed .* outcome=(failed|cancelled)" "$tmp/served")"
	npampctl save | cmp - "$tmp/before"
}

# The delays cover the time that a sandbox takes to start here, and as much again.
test_killing_at_any_moment_leaves_nothing()
{
	local seed=${NPAMP_SEED:-1} span processes output round victim

	fresh_agreements
	serve nlip --echo
	npampctl save >"$tmp/before"
	start npampctl monitor --calls
	span=${EPOCHREALTIME/./}
	jail --allow @nlip -- "$agent" @nlip nlip "${get[@]}"
	span=$(((${EPOCHREALTIME/./} - span) / 500))
	echo "seed $seed, delays of up to $span ms"
	RANDOM=$seed
	for ((round = 0; round < ${NPAMP_ROUNDS:-16}; round++)); do
		start_jail --allow @nlip -- "$agent" @nlip nlip repeat 200 "${get[@]}"
		sleep "$((RANDOM * span / 32768))e-3"
		mapfile -t processes < <(echo $!; below $!)
		victim=${processes[round % 2 * RANDOM % ${#processes[@]}]}
		kill -KILL "$victim" 2>/dev/null || true
		jail_has_gone
	done
	wait_until no_association_is_left
	wait_until eval '[ "$(grep -c ^call "$tmp/served")" = "$(finished_calls)" ]'
	npampctl save | cmp - "$tmp/before"
}

finished_calls()
{
	npampctl stats --prometheus | awk '/^npamp_service_calls_total/ { sum += $2 } END { print sum }'
}

test_many_sandboxes_work_at_once()
{
	local count=${NPAMP_SANDBOXES:-8} gate hold answer i

	fresh_agreements
	serve nlip --echo
	mkfifo "$tmp/gate" "$tmp/answers"
	exec {gate}<>"$tmp/gate"
	exec {hold}<"$tmp/gate" {answer}<>"$tmp/answers"
	for ((i = 0; i < count; i++)); do
		npampctl run --uid $((jailed + i)) --allow @nlip -- \
			"$agent" @nlip nlip "${get[@]}" hold "${get[@]}" \
			<&"$hold" >&"$answer" {gate}>&- &
		# Two start at a time.
		((i == 0)) || expect_response
	done
	expect_response
	assert_eq "$count" "$(npampctl sockets | grep -c 'established  *@nlip')"
	exec {gate}>&-
	for ((i = 0; i < count; i++)); do
		expect_response
	done
	wait_until no_association_is_left
}

expect_response()
{
	local line

	read -r -t 300 -u "$answer" line
	assert_eq response "$line"
}

tap_main "$@"
