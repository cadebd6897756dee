#!/bin/bash
# SPDX-License-Identifier: MIT
# npampctl call against serve --echo.
# shellcheck disable=SC2016,SC2317
# shellcheck source=selftests/tools/common.sh
. selftests/tools/common.sh

# echoes_lmos FILE: the reply is a completed status whose output is the file.
echoes_lmos()
{
	local reply

	reply=$(call lmos "$1")
	contains "$reply" '{"messageType":"actionStatus",'
	assert_eq "$(cat "$1" && echo '}')" "${reply#*'"status":"completed","output":'}"
}

test_nlip_samples_cross_unchanged()
{
	local file

	need_samples
	serve nlip --echo
	for file in "$samples"/nlip/*; do
		call nlip "$file" >"$tmp/reply"
		cmp "$tmp/reply" "$file"
	done
}

test_lmos_samples_cross_unchanged()
{
	local file

	need_samples
	serve lmos --echo --max-effect destructive
	for file in "$samples"/lmos/*; do
		case $file in
		*-ack* | *-actionStatus* | *-event.json | *-propertyReading* | *-response* | \
		*-notification*)
			fails 0 notification call lmos "$file"
			wait_until grep -qxFf "$file" "$tmp/served" ;;
		*/wtp-*)
			contains "$(call lmos "$file")" '{"messageType":"response",' ;;
		*)
			echoes_lmos "$file"
		esac
	done
}

test_twelve_mebibytes_cross_unchanged()
{
	head -c 96K /dev/urandom | base64 -w0 >"$tmp/part"
	for _ in {1..96}; do echo "$tmp/part"; done | xargs cat >"$tmp/text"
	{ lmos writeProperty '"data":"' | head -c -1; cat "$tmp/text"; printf '"}'; } >"$tmp/big"
	serve nlip --echo
	serve lmos --echo
	serve raw --echo
	call nlip "$tmp/big" | cmp - "$tmp/big"
	call raw <"$tmp/big" >"$tmp/reply"
	cmp "$tmp/reply" "$tmp/big"
	call lmos "$tmp/big" >"$tmp/reply"
	head -c -1 "$tmp/reply" | tail -c "$(stat -c %s "$tmp/big")" | cmp - "$tmp/big"
}

# So NLIP's AMQP messages travel too.  Nothing is read, so the label is a claim.
test_either_protocol_crosses_as_opaque()
{
	local file

	printf %s "$hello" >"$tmp/nlip"
	lmos invokeAction '"messageID":"twice"' >"$tmp/lmos"
	printf '\0\x53\x75\xa0\x02{}' >"$tmp/amqp"
	serve raw --echo
	for file in "$tmp"/{nlip,lmos,amqp}; do
		call raw "$file" | cmp - "$file"
	done
	fails 1 SafetyPolicy call raw --effect none "$tmp/lmos"
}

test_opaque_media_type_arrives()
{
	serve raw --exec 'echo "$NPAMP_CONTENT_TYPE"'
	assert_eq image/png "$(echo x | call raw --content image/png)"
	fails 1 'content type' call raw --content 'image/' /dev/null
}

test_endless_input_is_refused()
{
	serve nlip --echo
	fails 1 '16 MiB' call nlip /dev/zero
}

test_bom_and_crlf_cross_unchanged()
{
	printf '\xef\xbb\xbf{\r\n "messageType": "readProperty",\r\n "messageId": "m"\r\n}\r\n' \
		>"$tmp/message"
	serve lmos --exec "cat >$tmp/seen"
	call lmos "$tmp/message"
	cmp "$tmp/message" "$tmp/seen"
	serve nlip --echo
	call nlip "$tmp/message" | cmp - "$tmp/message"
}

test_lmos_echo_is_the_output_of_a_status()
{
	serve lmos --echo
	lmos subscribeEvent '"event": "hot" ' >"$tmp/message"
	echoes_lmos "$tmp/message"
	printf '\xa2\x6bmessageType\x6creadProperty\x69messageId\x61m' >"$tmp/message"
	call lmos "$tmp/message" | tail -c 38 | cmp - "$tmp/message"
}

test_session_returns_each_message()
{
	serve nlip --echo
	printf %s "$hello" >"$tmp/json"
	printf '\xa1\x61a\x01' >"$tmp/cbor"
	call nlip --session "$tmp/json" "$tmp/cbor" | cmp - <(printf '%s\n\xa1\x61a\x01\n' "$hello")
	assert_eq $'1\n2\n3' "$(printf '1\r\n\n2\n3' | call nlip --lines)"
}

test_notification_is_one_way()
{
	serve nlip --echo
	assert_eq '' "$(call nlip --notify <<<"$hello")"
	wait_until grep -qF "$hello" "$tmp/served"
	fails 1 SafetyPolicy call nlip --notify --effect destructive <<<"$hello"
}

test_failures_name_the_error_and_the_remedy()
{
	fails 1 'NotDelivered: nothing listens at @nlip; start' call nlip <<<"$hello"
	fails 1 'npampctl agreement add' call unknown <<<"$hello"
	serve nlip --echo
	fails 1 'SafetyPolicy: a request with no label' call nlip --effect none <<<"$hello"
	fails 1 --max-effect call nlip --effect destructive <<<"$hello"
	contains "$(<"$tmp/err")" 'a retry is safe'
	fails 1 ProtocolUnsupported npampctl call @nlip --proto raw <<<"$hello"
	fails 1 'in use' npampctl serve @nlip --proto nlip --echo
	fails 1 'cannot open' call nlip "$tmp/missing"
}

test_call_waits_for_its_service()
{
	local caller

	fails 1 'nothing listens' call nlip --wait 0.1 <<<"$hello"
	npampctl call @nlip --proto nlip --wait 60 <<<"$hello" >"$tmp/out" &
	caller=$!
	wait_until grep -q nanosleep "/proc/$caller/wchan"
	serve nlip --echo
	wait "$caller"
	assert_eq "$hello" "$(<"$tmp/out")"
}

test_bad_lmos_is_refused_with_no_service()
{
	fails 1 'no messageType' call lmos <<<"$hello"
	fails 1 'no id' call lmos <<<'{"messageType":"readProperty"}'
	fails 1 'repeated key "thingID"' call lmos < <(lmos readProperty '"thingID":"x"')
	fails 1 'not valid JSON: line 2' call lmos <<<$'{\n"messageType"}'
	fails 1 nesting call lmos < <(lmos readProperty "\"a\":$(printf '[%.0s' {1..300})")
}

test_action_needs_its_description()
{
	echo '{"id":"lamp","actions":{"toggle":{}}}' >"$tmp/td"
	lmos invokeAction '"action":"toggle"' >"$tmp/message"
	start npampctl serve @undescribed --proto lmos --echo
	fails 1 SafetyPolicy npampctl call @undescribed --proto lmos "$tmp/message"
	contains "$(<"$tmp/err")" --td
	npampctl call @undescribed --proto lmos --td "$tmp/td" "$tmp/message"
	serve lmos --echo --td "$tmp/td"
	fails 1 'labelled read_only, but it is non_idempotent_write' \
		call lmos --effect read_only "$tmp/message"
	fails 1 EnvelopeMalformed call lmos --method readProperty "$tmp/message"
	contains "$(call lmos --td "$tmp/td" "$tmp/message")" completed
	fails 1 "$tmp/td2: the Thing Description is not valid JSON" \
		call lmos --td "$(echo '{' >"$tmp/td2" && echo "$tmp/td2")" "$tmp/message"
}

test_terminal_gets_no_control_codes()
{
	serve nlip --echo
	printf 'caf\xc3\xa9\e[2J\xc2\x9b' >"$tmp/message"
	assert_eq $'caf\xc3\xa9\\x1b[2J\\xc2\\x9b\r' "$(LC_ALL=C.UTF-8 \
		script -qc "npampctl call @nlip --proto nlip $tmp/message" /dev/null)"
}

agree
tap_main "$@"
