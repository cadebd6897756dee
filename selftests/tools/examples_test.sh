#!/bin/bash
# SPDX-License-Identifier: MIT
# The examples, and "make run".
# shellcheck disable=SC2016,SC2317
# shellcheck source=selftests/tools/common.sh
. selftests/tools/common.sh

PATH=build/examples:$PATH

test_plain_sockets_hold_a_session()
{
	serve nlip --echo
	assert_eq "$hello"$'\n{}' "$(plain nlip "$hello" '{}')"
}

test_records_show_an_event_out_of_order()
{
	fails 0 'event 2 refused with EILSEQ' records
	assert_eq "$(printf 'consumer: event %d\n' 1 3 4)" "$(<"$tmp/out")"
}

test_thing_streams_an_action()
{
	start thing @lmos
	lmos invokeAction '"action":"count"' | call lmos --effect non_idempotent_write >"$tmp/out"
	assert_eq $'pending","output":1}\npending","output":2}\ncompleted","output":3}' \
		"$(sed 's/.*"status":"//' "$tmp/out")"
	contains "$(lmos readProperty '"name":"total"' | call lmos)" '"value":3}'
	fails 1 MethodUnsupported call lmos < <(lmos writeProperty)
	fails 1 SafetyPolicy call lmos --effect read_only < <(lmos invokeAction '"action":"count"')
}

test_agent_streams_tokens()
{
	local tokens

	tokens=$(printf '{"format": "text", "subformat": "english", "content": "%s"}\n' \
		You said: Hello)
	start userspace/examples/agent.py @nlip
	assert_eq "$tokens" "$(call nlip <<<"$hello")"
	assert_eq "$tokens" "$(call nlip --session <<<"$hello")"
}

test_demo_shows_every_part()
{
	local output

	output=$(unshare --net scripts/demo)
	contains "$output" $'hello.json\n{"format":"text","subformat":"english"'
	assert_eq 4 "$(grep -c '"messageType":"actionStatus"' <<<"$output")"
	contains "$output" '"output":"sunny"'
	grep -E '^call .* uid=65534 .* target=getForecast .* outcome=ok ' <<<"$output"
	grep -E '^refused .* uid=65534 .* target=openValve ' <<<"$output"
	contains "$output" 'SafetyPolicy: a request with no label counts as destructive'
	contains "$output" 'refused with EILSEQ'
	contains "$output" 'NotDelivered: the other end closed or died'
}

test_demo_sends_the_users_message()
{
	printf '\xef\xbb\xbf%s\r\n' "$hello" >"$tmp/-my message"
	contains "$(unshare --net scripts/demo "$tmp/-my message")" 'All 62 octets came back'
	lmos invokeAction "\"input\":$hello" >"$tmp/action"
	contains "$(unshare --net scripts/demo "$tmp/action")" "\"output\":$(<"$tmp/action")}"
	echo '{"messageType":"invokeAction"}' >"$tmp/bad"
	fails 1 '' unshare --net scripts/demo "$tmp/bad"
	contains "$(<"$tmp/out")" 'no id'
}

# A guest cannot start another, so here scripts/vm only shows what it would get.
test_demo_copies_the_file_where_the_guest_sees_it()
{
	mkdir -p "$tmp/tree/scripts"
	cp scripts/{demo,lib.sh} "$tmp/tree/scripts"
	printf '#!/bin/sh\necho "$5"; cat "$5"\n' >"$tmp/tree/scripts/vm"
	chmod +x "$tmp/tree/scripts/vm"
	echo "$hello" >"$tmp/a \$b"
	[[ $(NPAMP_MODULE='' "$tmp/tree/scripts/demo" "$tmp/a \$b") == \
	   "$tmp/tree/build/"*$'/a $b\n'"$hello" ]]
	assert_eq '' "$(ls "$tmp/tree/build")"
	NPAMP_MODULE='' fails 1 'cannot read' "$tmp/tree/scripts/demo" "$tmp/missing"
}

test_library_has_versioned_symbols_and_a_pkg_config_file()
{
	local symbols

	symbols=$(nm -D --defined-only build/lib/libnpamp.so | grep -v ' A ')
	contains "$symbols" ' T npamp_send@@NPAMP_1'
	assert_eq '' "$(grep -v ' T npamp_.*@@NPAMP_' <<<"$symbols" || true)"
	contains "$(pkg-config --libs build/lib/pkgconfig/npamp.pc)" -lnpamp
}

agree
tap_main "$@"
