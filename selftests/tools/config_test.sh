#!/bin/bash
# SPDX-License-Identifier: MIT
# npampctl policy, reserve, apply and save.
# shellcheck disable=SC2016,SC2317
# shellcheck source=selftests/tools/common.sh
. selftests/tools/common.sh

fixture=selftests/tools/fixtures/version-1

state()
{
	npampctl save | grep '^[a-z]'
}

# rules LINE...: the state has just these rules.
rules()
{
	assert_eq "$(printf '%s\n' "$@")" "$(npampctl save | sed -n 's/^policy add //p')"
}

# bad TEXT LINE: as the third of a file, it is refused with TEXT.
bad()
{
	printf 'version 1\nagreement add a --id 32 --class http\n%b\npolicy add --deny\n' "$2" \
		>"$tmp/f"
	fails 1 "$1" npampctl apply "$tmp/f"
	contains "$(<"$tmp/err")" "$tmp/f:3: "
}

test_rules_are_added_inserted_checked_and_deleted()
{
	load </dev/null
	npampctl policy add --uid nobody --max-effect read_only
	npampctl policy add --position 1 --service @a --proto nlip --method POST --deny
	assert_eq '{"position":2,"uid":65534,"cgroup":null,"peer":null,"service":null,"protocol":null,"method":null,"deny":false,"max_effect":"read_only","trust_labels":false,"target":null,"rate":null,"listen":false}' \
		"$(npampctl policy check --uid nobody --service @a --json)"
	assert_eq 'rule 1: --service @a --proto nlip --method POST --deny' \
		"$(npampctl policy check --service @a --proto nlip --method 'POST /nlip')"
	assert_eq null "$(npampctl -j policy check --peer a)"
	npampctl policy | grep -E '^1 +- +- +- +@a +nlip +POST +yes +- +no +- +- +no$'
	npampctl policy del 1
	rules '--uid 65534 --max-effect read_only'
	fails 1 'no rule with that number' npampctl policy del 2
}

test_targets_rates_and_listening_are_shown_checked_and_saved()
{
	local lines=(
		'--uid 7 --service @a --target openValve --max-effect destructive --rate 10/min'
		'--proto nlip --target /v1/files --deny'
		'--uid 7 --listen --deny'
		'--uid 7 --rate 5/s'
		'--rate 3/10s'
		"--target 'a*' --literal --max-effect read_only --trust-labels --rate 1/h"
	) line

	load </dev/null
	for line in "${lines[@]}"; do
		eval "npampctl policy add $line"
	done
	rules "${lines[@]}"
	npampctl save | npampctl apply -
	rules "${lines[@]}"
	npampctl policy | grep -E '^1 +7 .* destructive +no +openValve +10/min +no$'
	contains "$(npampctl policy --json)" '"target":null,"rate":null,"listen":true}'
	contains "$(npampctl policy check --uid 7 --service @a --target openValve)" 'rule 1:'
	contains "$(npampctl policy check --uid 7 --service @a --target getForecast)" 'no rule'
	contains "$(npampctl policy check --proto nlip --method 'GET /v1/files/a?b')" 'rule 2:'
	contains "$(npampctl policy check --proto nlip --method GET --target /v1/filesx)" 'no rule'
	contains "$(npampctl policy check --uid 7 --listen)" 'rule 3:'
	contains "$(npampctl policy check --uid 8 --listen)" 'no rule'
}

test_rule_that_no_message_can_match_is_refused()
{
	load <<<'agreement add things --id 0x20 --class lmos'
	fails 2 'use --target' npampctl policy add --proto lmos --method openValve --deny
	fails 2 'use --target' npampctl policy add --proto Things --method openValve --deny
	fails 2 'use --target' npampctl policy add --proto mcp --method write_file --deny
	fails 2 'use --target' npampctl policy add --proto nlip --method /nlip --deny
	fails 2 'begin with /' npampctl policy add --proto nlip --target upload --deny
	fails 2 'not paths' npampctl policy add --proto things --target /openValve --deny
	rules
	npampctl policy add --proto LMOS --method invokeaction --deny
	npampctl policy add --proto nlip --method post --deny
	npampctl policy add --proto nlip --method PROPFIND --deny
	npampctl policy add --proto lmos --method vendorType --literal --deny
	fails 0 'use --target' npampctl policy add --service @farm --method openValve --deny
	npampctl policy add --proto thing --deny
	contains "$(npampctl doctor)" 'rule 6: its protocol has no agreement'
}

test_stored_rule_that_cannot_match_loads_and_is_pointed_at()
{
	local file=$tmp/npamp.conf

	export NPAMP_CONFIG=$tmp
	cat >"$file" <<-EOF
	version 1
	policy add --proto things --method vendorType --literal --deny
	# --method openValve
	policy add --proto things --method=openValve --deny
	agreement add things --id 0x20 --class lmos
	EOF
	fails 0 "$file:4: warning: --method \"openValve\"" npampctl apply "$file"
	assert_eq 1 "$(grep -c -e --target "$tmp/err")"
	rules '--proto things --method '{vendorType,openValve}' --deny'
	fails 1 '' npampctl doctor
	contains "$(grep ^fault "$tmp/out")" "rule 2, $file:4: --method \"openValve\""
	assert_eq 1 "$(grep -c ^fault "$tmp/out")"
}

test_exposures_are_added_shown_saved_and_removed()
{
	load <<<'reserve @a --uid 7'
	ip netns add cell
	fails 2 'name the sandbox with -n' npampctl expose @a
	npampctl -n cell expose @a
	ip netns exec cell npampctl expose @b --uid 8 --host /proc/$$/ns/net
	assert_eq "SERVICE UID HOST @a 7 $(stat -Lc %i /proc/self/ns/net)" \
		"$(npampctl -n cell expose | head -n 2 | xargs)"
	npampctl -n cell save >"$tmp/saved"
	assert_eq $'expose @a --uid 7\nexpose @b --uid 8' "$(grep ^expose "$tmp/saved")"
	contains "$(npampctl -n cell doctor @a)" '@a is exposed here'
	npampctl -n cell unexpose @a
	contains "$(npampctl -n cell expose --json)" '[{"service":"@b","uid":8,'
	fails 1 '' npampctl -n cell unexpose @a
	npampctl -n cell apply "$tmp/saved"
	npampctl -n cell save | cmp - "$tmp/saved"
	npampctl -n cell apply - <<<'version 1'
	assert_eq '[]' "$(npampctl -n cell expose --json)"
	ip netns del cell
}

test_cgroup_paths_as_people_type_them()
{
	local path

	for path in /a/b /a/b/ //a//b a/b /sys/fs/cgroup/a/b/ 0::/a/b /sys/fs/cgroup/ \
		    /sys/fs/cgroups; do
		echo "policy add --cgroup $path --deny"
	done | load
	rules '--cgroup /'{a/b,a/b,a/b,a/b,a/b,a/b,,sys/fs/cgroups}' --deny'
	contains "$(npampctl policy check --cgroup /sys/fs/cgroup/a/b/c/)" 'rule 1:'
}

test_names_are_reserved_shown_and_freed()
{
	load </dev/null
	npampctl reserve @a --uid nobody
	npampctl reserve --uid 7 @b
	assert_eq '[{"service":"@a","uid":65534},{"service":"@b","uid":7}]' \
		"$(npampctl reserve --json)"
	npampctl reserve del @a
	assert_eq $'SERVICE  UID\n@b       7' "$(npampctl reserve show)"
	fails 2 'needs --uid' npampctl reserve @c
}

test_version_1_and_the_sample_load()
{
	npampctl apply "$fixture".conf
	state | diff "$fixture".state -
	npampctl apply etc/npamp.conf
	assert_eq $'version 1\nagreement add mcp --id 0x1 --class mcp\nagreement add nlip --id 0x10 --class nlip\nagreement add lmos --id 0x11 --class lmos' \
		"$(state)"
	sed -n '/^\.EX/,/^\.EE/{/^\./d; s/\\-/-/g; p}' Documentation/man/npamp.conf.5 |
		npampctl apply --check -
	sed -E 's/^#([a-z])/\1/; s/--uid [a-z]+/--uid nobody/' etc/npamp.conf | npampctl apply -
	assert_eq 13 "$(state | wc -l)"
}

test_file_as_editors_save_it()
{
	load </dev/null
	{
		printf '\xef\xbb\xbf'
		sed -E 's/^[a-z]+( add)?|--[a-z-]+|read_only/\U&/g; s/^/\t/; s/$/ \r\n\r/' "$fixture".conf
	} | head -c -4 | npampctl apply -
	state | diff "$fixture".state -
}

test_faults_name_their_line_and_change_nothing()
{
	npampctl apply "$fixture".conf
	bad 'expected "agreement add"' 'policy del 1'
	bad 'unknown option --netns' 'policy add --deny --netns x'
	bad 'unknown option -h' 'policy add --deny -h'
	bad '--uid is given twice' 'policy add --uid 1 --uid 2 --deny'
	bad '--uid needs a value' 'policy add --deny --uid'
	bad 'no user "no-one"' 'policy add --uid no-one --deny'
	bad 'either --max-effect or --deny' 'policy add --uid 1'
	bad 'no --position' 'policy add --position 1 --deny'
	bad 'no wildcards' 'policy add --cgroup /agent@*.service --deny'
	bad 'whole path' 'policy add --cgroup agent.service --deny'
	bad 'without its target' 'policy add --method "POST /nlip" --deny'
	bad 'no wildcards' 'policy add --target open* --deny'
	bad 'one target' 'policy add --target a,b --deny'
	bad 'without its query' 'policy add --target /a?b --deny'
	bad 'N/s, N/min or N/h' 'policy add --rate 0/s'
	bad 'N/s, N/min or N/h' 'policy add --rate 1000001/s'
	bad 'N/s, N/min or N/h' 'policy add --rate 1/25h'
	bad 'N/s, N/min or N/h' 'policy add --rate 10'
	bad 'has no --rate' 'policy add --rate 1/s --deny'
	bad 'not --service' 'policy add --listen --service @a --deny'
	bad 'name that with -n' 'expose @a --uid 1'
	bad 'straight quotes' 'policy add --method \xe2\x80\x9cPOST\xe2\x80\x9d --deny'
	bad 'not closed' 'policy add --method "a --deny'
	bad 'UTF-16' 'p\0'
	bad 'up to 255 octets' "policy add --deny --method $(printf %0256d 0)"
	bad 'up to 16384 octets' "#$(printf %016384d 0)"
	# These are the kernel's.
	bad 'that id already' 'agreement add b --id 32 --class http'
	bad 'letters' 'policy add --peer a,b --deny'
	fails 1 'input:3: ' load <<<$'reserve @a --uid 1\nreserve @a --uid 2'
	fails 1 'no "version 1" line' npampctl apply /dev/null
	fails 1 'only version 1' npampctl apply - <<<'version 2'
	fails 1 'Is a directory' npampctl apply "$tmp"
	npampctl apply --check etc/npamp.conf
	state | diff "$fixture".state -
}

test_any_octets_survive_save_and_apply()
{
	local all

	load </dev/null
	printf -v all %b "$(printf '\\x%02x' {1..255})"
	npampctl policy add --literal --cgroup "/$all " --method "$all" --deny
	npampctl policy add --method --DENY --cgroup "/#'\$x\"" --deny
	npampctl policy --json >"$tmp/before"
	npampctl save >"$tmp/saved"
	! LC_ALL=C grep '[^ -~]' "$tmp/saved" || fail 'not printable'
	load </dev/null
	npampctl apply "$tmp/saved"
	npampctl policy --json | cmp - "$tmp/before"

	# The lines are commands to a shell as well.
	load </dev/null
	sed -n 's/^policy/npampctl &/p' "$tmp/saved" | bash
	npampctl save | cmp - "$tmp/saved"
}

test_many_rules_go_in_one_message()
{
	seq -f 'policy add --cgroup /system.slice/agent-%g.service --deny' 10000 >"$tmp/rules"
	load <"$tmp/rules"
	npampctl save | grep ^policy | cmp - "$tmp/rules"
	sed '9000s/--cgroup [^ ]*/--peer a,b/' "$tmp/rules" | fails 1 'input:9001: ' load
	sed '1i version 1' "$tmp/rules" |
		fails 1 CAP_NET_ADMIN setpriv --reuid 1000 npampctl apply -
	seq -f 'policy add --uid %g --deny' 65537 | fails 1 'input:65538: there can be up to' load
	contains "$(npampctl policy check --cgroup /system.slice/agent-10000.service)" 'rule 10000:'
}

test_apply_keeps_the_exchanges_of_an_unchanged_agreement()
{
	npampctl apply etc/npamp.conf
	serve nlip --exec "until [ -e $tmp/go ]; do sleep 0.1; done; echo done"
	call nlip <<<"$hello" >"$tmp/reply" &
	wait_until eval 'npampctl exchanges | grep waiting'
	npampctl apply "$fixture".conf
	touch "$tmp/go"
	wait $!
	assert_eq 'done' "$(<"$tmp/reply")"
}

tap_main "$@"
