#!/bin/bash
# SPDX-License-Identifier: MIT
# Catalogs and rates as call, serve and discover show them, and MCP and JSON-RPC from the shell.
# shellcheck disable=SC2016,SC2317
# shellcheck source=selftests/tools/common.sh
. selftests/tools/common.sh

# rpc ID METHOD [PARAMS]; with an empty ID, a notification.
rpc()
{
	printf '{"jsonrpc":"2.0",%s"method":"%s"%s}\n' "${1:+\"id\":$1,}" "$2" "${3:+,\"params\":$3}"
}

# rule OPTION...: for the user 1234, whom the other cases leave alone.
rule()
{
	npampctl policy add --uid 1234 "$@"
}

agent()
{
	setpriv --reuid 1234 npampctl "$@"
}

serve_lamp()
{
	echo '{"id":"lamp","actions":{"toggle":{},"peek":{"safe":true}},"properties":{"on":{}}}' >"$tmp/td"
	start npampctl serve "$1" --proto lmos --td "$tmp/td" --exec 'echo $NPAMP_EFFECT'
}

test_discover_lists_the_catalog()
{
	serve_lamp @lmos
	assert_eq 'on property read_only peek action read_only toggle action non_idempotent_write' \
		"$(npampctl discover @lmos --proto lmos | tail -n +2 | sort | xargs)"
	contains "$(npampctl discover @lmos --proto lmos --json)" \
		'{"target":"peek","kind":"action","effect":"read_only"}'
	serve nlip --echo
	fails 1 'published no catalog' npampctl discover @nlip --proto nlip
	fails 1 'nothing listens' npampctl discover @nobody --proto lmos
	fails 2 'needs --proto' npampctl discover @lmos
}

test_call_labels_from_the_catalog()
{
	serve_lamp @lmos
	contains "$(lmos invokeAction '"action":"peek"' | call lmos)" '"output":"read_only"'
	contains "$(lmos invokeAction '"action":"toggle"' | call lmos)" '"non_idempotent_write"'
	fails 1 SafetyPolicy call lmos < <(lmos invokeAction '"action":"other"')
}

test_confined_caller_sees_and_calls_only_its_part()
{
	serve_lamp @confined
	rule --service @confined --max-effect read_only
	assert_eq 'on peek' "$(agent discover @confined --proto lmos | awk 'NR > 1 { print $1 }' | sort | xargs)"
	contains "$(lmos invokeAction '"action":"peek"' | agent call @confined --proto lmos)" completed
	lmos invokeAction '"action":"toggle"' >"$tmp/toggle"
	fails 1 'no such target' agent call @confined --proto lmos <"$tmp/toggle"
	contains "$(<"$tmp/err")" 'or a rule'
	contains "$(npampctl doctor @confined || true)" 'refused calls to @confined: 1;'
	fails 0 '@confined has no target "peak"' jail --allow @confined=peek,peak -- true
	assert_eq 1 "$(wc -l <"$tmp/err")"
	fails 1 rule agent call @confined --proto lmos --effect read_only <"$tmp/toggle"
}

test_rate_says_when_to_retry()
{
	start npampctl serve @rated --proto nlip --echo
	rule --service @rated --rate 1/h
	agent call @rated --proto nlip <<<"$hello"
	fails 1 'a retry is safe' agent call @rated --proto nlip <<<"$hello"
	grep -E 'retry after 3[0-9]{6} ms' "$tmp/err"
}

test_mcp_tools_from_the_shell()
{
	serve mcp --tool look=read_only --tool poke=idempotent_write \
		--exec 'echo "{\"seen\":\"$NPAMP_METHOD $NPAMP_TARGET $NPAMP_EFFECT\"}"'
	assert_eq 'look tool read_only poke tool idempotent_write' \
		"$(npampctl discover @mcp --proto mcp | tail -n +2 | sort | xargs)"
	assert_eq '{"jsonrpc":"2.0","id":"a","result":{"seen":"tools/call look read_only"}}' \
		"$(rpc '"a"' tools/call '{"name":"look"}' | call mcp)"
	fails 1 SafetyPolicy call mcp --effect read_only < <(rpc 1 tools/call '{"name":"poke"}')
	fails 1 SafetyPolicy call mcp < <(rpc 1 tools/call '{"name":"other"}')
	fails 2 NAME=EFFECT npampctl serve @x --proto mcp --echo --tool look
	fails 2 'is for MCP' npampctl serve @x --proto nlip --echo --tool look=read_only
}

test_json_rpc_session_is_one_request_after_another()
{
	serve rpc --echo
	{ rpc 1 first; rpc '' told; echo; rpc 1 second '[2]'; } >"$tmp/script"
	call rpc --lines "$tmp/script" >"$tmp/out"
	assert_eq 'first second' "$(grep -oE 'first|second|told' "$tmp/out" | xargs)"
	assert_eq 2 "$(grep -c '^{"jsonrpc":"2.0","id":1,"result":' "$tmp/out")"
	wait_until grep -q told "$tmp/served"
	fails 1 JSON call rpc <<<'{"jsonrpc":'
}

test_json_rpc_answers_are_sent_as_printed()
{
	serve rpc --exec "cat $tmp/script"
	echo '{"jsonrpc":"2.0","id":7,"error":{"code":1,"message":"No"}}' >"$tmp/script"
	fails 3 'error of its own' call rpc < <(rpc 7 ask)
	assert_eq "$(<"$tmp/script")" "$(<"$tmp/out")"
	echo 'plain "text"' >"$tmp/script"
	contains "$(rpc 7 ask | call rpc)" '"result":"plain \"text\""'
	: >"$tmp/script"
	contains "$(rpc 7 ask | call rpc)" '"result":null'
}

agree
npampctl agreement add mcp --id 1
npampctl agreement add rpc --id 0x14 --class jsonrpc
tap_main "$@"
