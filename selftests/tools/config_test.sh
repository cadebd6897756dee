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
	assert_eq '{"position":2,"uid":65534,"cgroup":null,"peer":null,"service":null,"protocol":null,"method":null,"deny":false,"max_effect":"read_only","trust_labels":false}' \
		"$(npampctl policy check --uid nobody --service @a --json)"
	assert_eq 'rule 1: --service @a --proto nlip --method POST --deny' \
		"$(npampctl policy check --service @a --proto nlip --method 'POST /nlip')"
	assert_eq null "$(npampctl -j policy check --peer a)"
	npampctl policy | grep -E '^1 +- +- +- +@a +nlip +POST +yes +- +no$'
	npampctl policy del 1
	rules '--uid 65534 --max-effect read_only'
	fails 1 'no rule with that number' npampctl policy del 2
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
	assert_eq $'version 1\nagreement add nlip --id 0x10 --class nlip\nagreement add lmos --id 0x11 --class lmos' \
		"$(state)"
	sed -n '/^\.EX/,/^\.EE/{/^\./d; s/\\-/-/g; p}' Documentation/man/npamp.conf.5 |
		npampctl apply --check -
	sed -E 's/^#([a-z])/\1/; s/--uid [a-z]+/--uid nobody/' etc/npamp.conf | npampctl apply -
	assert_eq 8 "$(state | wc -l)"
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
	bad 'in capitals' 'policy add --proto nlip --method post --deny'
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
