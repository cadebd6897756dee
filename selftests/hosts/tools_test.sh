#!/bin/bash
# SPDX-License-Identifier: MIT
# npampctl identity and peer, and their files.
# shellcheck disable=SC2317 # tap_main calls the cases by name
# shellcheck source=selftests/tap.sh
. "$(dirname "$0")/../tap.sh"

# Public keys of RFC 8032, section 7.1, and the first one's private key.
one=11qYAYKxCrfVS/7TyWQHOg7hcvPapiMlrwIaaPcHURo=
two=PUAXw+hDiVqStwqnTRt+vJyYLM8uxJaMwM1V8Sr0Zgw=
one_private=MC4CAQAwBQYDK2VwBCIEIJ1hsZ3v/VpguoRK9JLsLMREScVpezJpGXA7rAMcrn9g

ctl()
{
	NPAMP_CONFIG=$tmp/config npampctl "$@"
}

# refused WORDS ARGUMENT...
refused()
{
	local words=$1

	shift
	! ctl "$@" 2>"$tmp/error" || fail "not refused: $*"
	grep -qF -- "$words" "$tmp/error" || fail "not '$words': $(<"$tmp/error")"
}

# save NAME FORMAT
save()
{
	mkdir -p "$tmp/config"
	printf '%b' "$2" >"$tmp/config/$1"
	chmod 600 "$tmp/config/$1"
}

# listed NAME KEYS ADDRESSES: it is the only peer.
listed()
{
	local settings='"generation":"any","flow_control":"auto"'

	assert_eq "[{\"name\":\"$1\",\"keys\":[$2],\"addresses\":[$3],$settings}]" \
		"$(ctl peer show --json)"
}

test_identity_is_made_once_even_in_a_race()
{
	umask 0
	for i in 1 2 3 4 5 6; do
		ctl identity >"$tmp/key$i" &
	done
	wait
	assert_eq "6 $(ctl identity)" "$(cat "$tmp"/key? | uniq -c | xargs)"
	assert_eq 32 "$(base64 -d "$tmp/key1" | wc -c)"
	assert_eq '600 identity.pem' "$(find "$tmp/config" -type f -printf '%m %f')"
	assert_eq 755 "$(stat -c %a "$tmp/config")"
}

test_identity_is_standard_pkcs8()
{
	local pem="-----BEGIN PRIVATE KEY-----\n$one_private\n-----END PRIVATE KEY-----\n"

	save identity.pem "$pem"
	assert_eq "$one" "$(ctl identity)"
	save identity.pem "\xef\xbb\xbf${pem//\\n/\\r\\n}\r\n"
	assert_eq "$one" "$(ctl identity)"
	ctl identity next
	# The same length and algorithm identifier.
	assert_eq "${one_private:0:21}" "$(sed -n 2p "$tmp/config/identity-next.pem" | cut -c-21)"
}

test_bad_identity_is_reported_and_kept()
{
	save identity.pem 'not a key\n'
	refused 'identity.pem: not an Ed25519 private key' identity
	assert_eq 'not a key' "$(<"$tmp/config/identity.pem")"
	chmod 640 "$tmp/config/identity.pem"
	refused 'chmod 600' identity
}

test_rotation_takes_the_announced_key()
{
	local old next

	old=$(ctl identity)
	refused 'identity next' identity rotate
	next=$(ctl identity next)
	[ "$next" != "$old" ]
	assert_eq "$next $old" "$(ctl identity next) $(ctl identity)"
	assert_eq "$next $next" "$(ctl identity rotate) $(ctl identity)"
	assert_eq identity.pem "$(ls -A "$tmp/config")"
}

test_keys_and_addresses_come_and_go()
{
	assert_eq '[]' "$(ctl peer --json)"
	ctl peer add a "$one" --address 192.0.2.77/24 --address '[2001:DB8::1]'
	ctl peer add a "$two" --address 192.0.2.0/24
	ctl peer add a "$two"
	listed a "\"$one\",\"$two\"" '"192.0.2.0/24","2001:db8::1"'
	ctl peer del a --key "$one" --address 192.0.2.0/24
	listed a "\"$two\"" '"2001:db8::1"'
	ctl peer del a --key "$two"
	listed a '' '"2001:db8::1"'
	ctl peer del a
	assert_eq '[]' "$(ctl peer --json)"
}

test_host_name_is_stored_as_its_addresses()
{
	ctl peer add a "$one" --address localhost
	grep -x 'peer a address 127.0.0.1' "$tmp/config/peers"
}

test_bad_commands_change_nothing()
{
	ctl peer add a "$one"
	cp "$tmp/config/peers" "$tmp/before"
	refused 'belongs to the peer a' peer add b "$one"
	refused 'needs a key' peer add b --address 192.0.2.1
	refused '44 characters' peer add b "${two%=}"
	refused '44 characters' peer add b "${two%w=}x="
	refused 'b\x0ac": a peer' peer add $'b\nc' "$two"
	refused '1 to 31' peer add "$(printf '%032d' 0)" "$two"
	refused 'prefix length' peer add b "$two" --address 192.0.2.0/33
	refused 'prefix length' peer add b "$two" --address 192.0.2.0/
	refused 'no port' peer add b "$two" --address 192.0.2.1:7000
	refused 'IPv4 or IPv6' peer add b "$two" --address 010.0.0.1
	refused 'no peer b' peer del b
	refused 'no such key' peer del a --key "$one" --key "$two"
	cmp "$tmp/before" "$tmp/config/peers"
}

test_file_as_people_save_it()
{
	save peers "\xef\xbb\xbf# ours\r\n\r\nVersion 1\r\n\tPEER  a\tKey $one # old\r\npeer a address ::1"
	listed a "\"$one\"" '"::1"'
	ctl peer add a "$two"
	printf '# ours\n\nVersion 1\n\tPEER  a\tKey %s # old\npeer a key %s\npeer a address ::1\n' \
		"$one" "$two" | cmp - "$tmp/config/peers"
	assert_eq 600 "$(stat -c %a "$tmp/config/peers")"
}

test_bad_file_names_line_and_cause()
{
	local text words

	while IFS='|' read -r text words; do
		save peers "$text"
		refused "config/peers$words" peer show
	done <<-EOT
	|: no "version 1"
	peer a key $one|:1: the list must begin
	#\nversion 2|:2: this program reads only version 1
	version 1\n\npeer a key|:3: expected
	version 1\npeer a key $one $two|:2: expected
	version 1\npeer a key x|:2: a key is
	version 1\npeer a generation 4|:2: a generation is
	version 1\npeer a flow-control on\npeer a Flow-Control auto|:3: line 2 sets this already
	version 1\npeer a address example.org|:2: an address is
	version 1\npeer a key $one\npeer b key $one|:3: line 2 has this key already, for a
	\xff\xfev\0e\0|:1: a NUL octet
	version 1\n# a\rpeer a key $one|:2: a carriage return
	version 1\npeer\xc2\xa0a key $one|:2: a character that is not ASCII
	EOT
	refused ':2: a character that is not ASCII' peer add b "$two"
}

test_concurrent_edits_all_last()
{
	ctl peer add a "$one"
	for i in 1 2 3 4 5 6 7 8; do
		ctl peer add a --address "192.0.2.$i" &
	done
	wait
	assert_eq 8 "$(grep -c '^peer a address' "$tmp/config/peers")"
}

test_long_list_reaches_the_kernel()
{
	mkdir "$tmp/config"
	awk 'BEGIN {
		print "version 1"
		for (i = 0; i < 4000; i++)
			printf "peer p%d key %042dA=\npeer p%d address 10.0.%d.%d\n",
			       i, i, i, i / 256, i % 256
	}' >"$tmp/config/peers"
	ctl peer add a "$one"
	assert_eq 4002 "$(ctl peer show | wc -l)"
	seq -f 'peer a address ::%g' 1024 >>"$tmp/config/peers"
	refused 'a has over 1024' peer show
}

tap_main "$@"
