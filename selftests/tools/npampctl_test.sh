#!/bin/bash
# SPDX-License-Identifier: MIT
# npampctl's frame, agreement, sockets and stats.
# shellcheck disable=SC2016,SC2317
# shellcheck source=selftests/tools/common.sh
. selftests/tools/common.sh

test_agreements_are_added_shown_and_deleted()
{
	npampctl agreement add nlip --id 0x10
	npampctl agreement add chat --class NLIP --id 020
	contains "$(npampctl agreement)" $'\nnlip  0x0010  nlip'
	contains "$(npampctl agreement show --json)" '{"name":"chat","id":20,"class":"nlip"'
	npampctl agreement del chat
	npampctl agreement del nlip
	assert_eq '[]' "$(npampctl --json agreement)"
}

test_json_rpc_classes_are_known()
{
	npampctl agreement add mcp --id 1
	npampctl agreement add rpc --id 0x13 --class JSONRPC
	assert_eq $'NAME  ID      CLASS    PEERS\nmcp   0x0001  mcp      -\nrpc   0x0013  jsonrpc  -' \
		"$(npampctl agreement)"
	npampctl agreement del mcp
	npampctl agreement del rpc
	assert_eq 'NAME  ID  CLASS  PEERS' "$(npampctl agreement)"
}

test_kernel_refusals_are_in_words()
{
	npampctl agreement add lmos --id 0x11
	fails 1 'id already' npampctl agreement add other --id 0x11 --class http
	fails 1 class npampctl agreement add other --id 0x12
	fails 1 CAP_NET_ADMIN setpriv --reuid 1000 npampctl agreement --json
	assert_eq '' "$(<"$tmp/out")"
	npampctl agreement del lmos
}

test_bad_usage_names_the_fault()
{
	fails 2 'needs --id' npampctl agreement add nlip
	fails 2 'up to 65535' npampctl agreement add nlip --id 65536
	fails 2 'up to 65535' npampctl agreement add nlip --id -1
	fails 2 'unexpected argument "b"' npampctl agreement del a b
	fails 2 'unknown option --nope' npampctl stats --nope
	fails 2 'unknown command "\x1b[2J"' npampctl $'\e[2J'
	fails 2 'either --echo or --exec' npampctl serve @a --proto nlip
	fails 2 '@name or npamp://host:port' npampctl call agent --proto nlip
	fails 2 read_only npampctl call @a --proto nlip --effect harmless
	fails 2 seconds npampctl call @a --proto nlip --timeout nan
}

test_every_command_has_help_with_an_example_and_is_in_the_manual()
{
	local command help count=0

	for command in $(npampctl --help | sed -n '/^Commands/,/^$/s/^  \([a-z]*\) .*/\1/p'); do
		help=$(npampctl "$command" --help)
		contains "$help" "Usage: npampctl $command"
		contains "$help" Example
		grep -E "^\.BR? \"?$command\b" Documentation/man/npampctl.8 ||
			fail "npampctl(8) lacks $command"
		((++count))
	done
	[ "$count" -ge 5 ]
}

test_another_namespace_is_reached_by_name()
{
	ip netns add tools
	npampctl -n tools agreement add lmos --id 0x11
	assert_eq '[]' "$(npampctl agreement --json)"
	contains "$(npampctl agreement -n /run/netns/tools)" lmos
	ip netns del tools
	fails 1 'cannot enter the network namespace tools' npampctl -n tools stats
}

test_sockets_and_stats_show_the_traffic()
{
	agree
	serve nlip --echo --max-effect destructive
	contains "$(npampctl sockets --json)" '"state":"listen","local":"@nlip","remote":null'
	npampctl sockets --wide | grep -E "listen +@nlip .* nlip +record +destructive .* $(initial_pid $!) "
	call nlip <<<"$hello"
	fails 1 SafetyPolicy call nlip --effect read_only <<<"$hello"
	contains "$(npampctl stats --json)" '"requests":1,"responses":1,'
	contains "$(npampctl stats --json)" '"refusals":{"label_too_low":1}'
	npampctl stats | grep -E '^refusals.label_too_low +1$'
	fails 1 'cannot write' sh -c 'npampctl stats >/dev/full'
}

# completes WORDS LINE: with the cursor at its end.
completes()
{
	local COMP_LINE="npampctl $2" COMPREPLY=() before
	local COMP_POINT=${#COMP_LINE}

	before=${COMP_LINE% *}
	(
		set +eE +o pipefail
		trap - ERR
		_npampctl npampctl "${COMP_LINE##* }" "${before##* }"
		assert_eq "$1" "${COMPREPLY[*]}"
	)
}

test_completion()
{
	. etc/completion.bash
	completes refusals ref
	completes 'add check del show' '--json policy '
	completes '--max-effect --method' 'policy add --m'
	completes 'idempotent_write' 'policy add --max-effect i'
	ip netns add ward
	npampctl -n ward agreement add ward.1 --id 0x20 --class http
	completes ward.1 '-n ward agreement del '
	completes '5/h 5/min 5/s' 'run --rate 5'
	completes '--file' 'policy check --f'
	completes '--sandbox' 'apply --s'
	completes '--help --http' 'run --h'
	npampctl -n ward expose @files --uid 1
	completes @files '-n ward unexpose '
	ip netns del ward
}

tap_main "$@"
