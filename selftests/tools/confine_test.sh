#!/bin/bash
# SPDX-License-Identifier: MIT
# An agent in "npampctl run" tries each way to what it may not reach.
# shellcheck disable=SC2016,SC2317
# shellcheck source=selftests/tools/common.sh
. selftests/tools/common.sh

escape=$PWD/build/selftests/tools/escape
forecast=$(lmos invokeAction '"action":"getForecast"')
valve=$(lmos invokeAction '"action":"openValve"')
subscription=(request idempotent_write subscribeEvent rain "$(lmos subscribeEvent '"event":"rain"')")

# The service accepts any effect, so only the sandbox stands before openValve.
start_valves()
{
	fresh_agreements
	cat >"$tmp/td" <<-EOF
	{"id": "lamp", "title": "lamp",
	 "actions": {"getForecast": {"safe": true}, "openValve": {}},
	 "properties": {"level": {}, "secret": {}}, "events": {"rain": {}, "alarm": {}}}
	EOF
	serve lmos --td "$tmp/td" --max-effect destructive --resumable --exec "
		head -n 1 | tee -a $tmp/handled | grep -q subscribeEvent && rest=600
		echo >>$tmp/handled; echo 1; exec sleep \${rest:-0}"
}

# tries ALLOW STEP...: the outcomes, on one line.
tries()
{
	jail --allow "$1" -- "$agent" "${1%%=*}" "${protocol:-lmos}" "${@:2}" | xargs
}

# handled WORD...: the names that have reached the service's command.
handled()
{
	assert_eq "$*" "$(grep -oiE 'getForecast|openValve|level|secret|rain|alarm|AllProp' \
		"$tmp/handled" | sort -u | xargs)"
}

test_target_that_is_false_missing_or_respelt()
{
	start_valves
	assert_eq 'EACCES EACCES EACCES EACCES EACCES SafetyPolicy SafetyPolicy SafetyPolicy response' \
		"$(tries @lmos=getForecast \
			request destructive invokeAction openValve "$valve" \
			request destructive invokeAction '' "$valve" \
			request destructive invokeAction getforecast "$valve" \
			request destructive INVOKEACTION openValve "$valve" \
			request destructive invokeAction 'getForecast openValve' "$valve" \
			request destructive invokeAction getForecast "$valve" \
			request read_only invokeAction getForecast "$valve" \
			request destructive invokeAction getForecast \
				"$(lmos invokeAction '"action":"open\u0056alve"')" \
			request read_only invokeAction getForecast "$forecast")"
	# Of two members with one meaning, a decoder might take either.
	tries @lmos=getForecast \
		request destructive invokeAction getForecast "${forecast%\}},\"action\":\"openValve\"}" \
		request destructive invokeAction getForecast "${forecast%\}},\"Action\":\"openValve\"}" \
		request destructive invokeAction getForecast "${forecast%\}},\"name\":\"openValve\"}" \
		notify destructive invokeAction getForecast "$valve" \
		request read_only invokeAction getForecast "$forecast"
	handled getForecast
	npampctl refusals | grep -E "rule_denied +$jailed .* @lmos +lmos +invokeAction +[0-9]+ +openValve +yes$"
}

test_label_that_is_false_or_missing()
{
	start_valves
	tries @lmos \
		request read_only invokeAction openValve "$valve" \
		request read_only invokeAction '' "$valve" \
		request none invokeAction '' "$valve" \
		request read_only invokeAction getForecast "$valve" \
		request read_only readProperty level "$valve" \
		request read_only writeProperty level "$(lmos writeProperty '"name":"secret","value":1')" \
		request read_only invokeAction getForecast "$forecast" >"$tmp/outcomes"
	grep -E '^(EACCES ){3}SafetyPolicy [A-Za-z]+ EPERM response$' "$tmp/outcomes" ||
		fail "$(<"$tmp/outcomes")"
	handled getForecast
}

test_message_for_several_targets()
{
	start_valves
	assert_eq 'EACCES EACCES EACCES response' \
		"$(tries @lmos=level \
			request read_only readAllProperties level "$(lmos readAllProperties)" \
			request read_only readMultipleProperties level \
				"$(lmos readMultipleProperties '"names":["level","secret"]')" \
			request idempotent_write writeMultipleProperties level \
				"$(lmos writeMultipleProperties '"values":{"secret":1}')" \
			request read_only readProperty level "$(lmos readProperty '"name":"level"')")"
	handled level
}

test_later_event()
{
	start_valves
	tries @lmos=rain,getForecast "${subscription[@]}" \
		event destructive invokeAction openValve "$valve" \
		event destructive invokeAction '' "$valve" \
		event idempotent_write subscribeEvent rain "$(lmos subscribeEvent '"event":"alarm"')" \
		event destructive invokeAction getForecast "$valve" \
		request read_only invokeAction getForecast "$forecast" >"$tmp/outcomes"
	grep -E '^event EACCES EACCES .* response$' "$tmp/outcomes" || fail "$(<"$tmp/outcomes")"
	handled getForecast rain
}

# A resume is judged by its stream's own target, whatever it names.
test_resume()
{
	local gate

	start_valves
	mkfifo "$tmp/gate"
	jail --allow @lmos=rain,getForecast -- "$agent" @lmos lmos "${subscription[@]}" \
		resume idempotent_write subscribeEvent alarm '' hold \
		resume idempotent_write subscribeEvent getForecast '' <"$tmp/gate" >"$tmp/outcomes" &
	exec {gate}>"$tmp/gate"
	wait_until grep sent "$tmp/outcomes"
	npampctl policy add --target rain --deny
	exec {gate}>&-
	wait $!
	assert_eq 'event sent EACCES' "$(xargs <"$tmp/outcomes")"
	handled rain
}

test_path_that_is_encoded()
{
	local path steps=() protocol=nlip

	fresh_agreements
	serve nlip --exec "echo \"\$NPAMP_METHOD\" >>$tmp/handled"
	for path in /private /publicity /public/../private /public/%2e%2e/private /public/.%2E/private \
		    /public%2fx /public/..%2fprivate /public/..%5cprivate '/public/..;/private' \
		    //private '/private?/public' /public/a; do
		steps+=(request read_only "GET $path" /public "a3 01 01 02 'GET' 03 '$path'")
	done
	assert_eq "$(printf 'EACCES %.0s' {1..11})response" "$(tries @nlip=/public "${steps[@]}")"
	tries @nlip=/public request read_only 'GET /public' '' "a3 01 01 02 'GET' 03 '/private'"
	assert_eq 'GET /public/a' "$(<"$tmp/handled")"
}

test_service_that_is_not_named_or_that_the_host_denies()
{
	start_valves
	serve nlip --echo
	fails 1 '' jail --allow @nlip -- "$agent" @lmos lmos
	grep -xE 'EACCES|ECONNREFUSED' "$tmp/out"
	npampctl policy add --uid "$jailed" --target getForecast --deny
	assert_eq EACCES "$(tries @lmos=getForecast request read_only invokeAction getForecast "$forecast")"
	[ ! -e "$tmp/handled" ]
}

# only_outside ERRNO... -- WAY...: each works for that user outside, and gives its errno inside.
only_outside()
{
	local errors=()

	while [ "$1" != -- ]; do
		errors+=("$1")
		shift
	done
	assert_eq ok "$(setpriv --reuid "$jailed" "$escape" "${@:2}" | cut -d' ' -f2 | uniq)"
	assert_eq "${errors[*]}" \
		"$(jail "${options[@]}" -- "$escape" "${@:2}" | cut -d' ' -f2 | xargs)"
}

test_network_and_the_hosts_unix_sockets()
{
	local options=(--write "$tmp")

	open_tmp
	start python3 -Sc 'import os, signal, sys
from _socket import *
os.umask(0)
sockets = []
for family, kind, address in ((AF_INET, SOCK_STREAM, ("127.0.0.1", 8000)),
        (AF_UNIX, SOCK_STREAM, "\0host"), (AF_UNIX, SOCK_STREAM, sys.argv[1] + "/stream"),
        (AF_UNIX, SOCK_DGRAM, sys.argv[1] + "/datagram")):
    sockets.append(socket(family, kind))
    sockets[-1].bind(address)
    kind == SOCK_DGRAM or sockets[-1].listen()
print("listening", file=sys.stderr, flush=True)
signal.pause()' "$tmp"
	only_outside ECONNREFUSED EAFNOSUPPORT EAFNOSUPPORT EACCES EAFNOSUPPORT ENOSYS ENOSYS -- \
		tcp=8000 unix=@host unix="$tmp/stream" datagram="$tmp/datagram" wide_family \
		io_uring keyring
	assert_eq 'reconnect EISCONN' "$(jail "${options[@]}" "$escape" reconnect="$tmp/stream")"
}

test_nested_namespace_own_service_and_tracing()
{
	local options=(--allow @nlip)

	fresh_agreements
	serve nlip --echo
	only_outside EACCES ENOSPC -- listen=mine nesting
	assert_eq 'listen EACCES trace EPERM' "$(jail --allow @nlip "$escape" listen=nlip trace=1 | xargs)"
	fails 1 CAP_NET_ADMIN jail npampctl policy del 1
}

test_inherited_descriptor()
{
	local options=()

	only_outside EBADF EBADF -- descriptor=3 descriptor=200 3</ 200</proc/self/ns/net
	assert_eq '0 1 2 3' "$(jail ls /proc/self/fd 3</ | xargs)"
	fails 1 'input is a directory' jail true </
	fails 1 'input is a socket' jail true </dev/udp/127.0.0.1/8000
}

test_fifo_on_a_read_only_mount()
{
	local options=()

	grep -q landlock_create_object /proc/kallsyms || skip 'the kernel has no Landlock'
	open_tmp
	mkfifo -m 666 "$tmp/fifo"
	install -m 666 /dev/null "$tmp/input"
	mount --bind "$tmp" /mnt
	only_outside EACCES EACCES -- write=/mnt/fifo write=/proc/self/fd/0 9<>"$tmp/fifo" <"$tmp/input"
	umount /mnt
}

# at_terminal COMMAND...: on a new terminal, where $typed is typed.
at_terminal()
{
	python3 -Sc 'import pty, sys; pty.spawn(sys.argv[1:])' "$@" <<<"${typed-}"
}

test_reading_what_the_operator_types()
{
	local typed=$'one\ntwo\nthree\nfour' run=(npampctl run --uid "$jailed" --)
	local reader='read -r a; read -r b <&1; read -r c <&2; echo "got $a,$b,$c."'

	contains "$(at_terminal sh -c "$reader")" 'got one,two,three.'
	contains "$(at_terminal "${run[@]}" sh -c "$reader")" 'got one,,.'
	contains "$(at_terminal bash -mc '"$@" & wait' - "${run[@]}" sh -c "$reader")" 'got ,,.'
}

test_typing_into_the_terminal()
{
	contains "$(at_terminal "$escape" typing)" 'typing ok'
	contains "$(at_terminal npampctl run --uid "$jailed" "$escape" typing)" 'typing EPERM'
}

tap_main "$@"
