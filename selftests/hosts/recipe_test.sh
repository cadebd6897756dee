#!/bin/bash
# SPDX-License-Identifier: MIT
# Follows the console blocks of Documentation/hosts.md on two network namespaces.
# An output line in capitals, such as KEY-A, names what the command printed.
# shellcheck disable=SC2317 # tap_main calls the cases by name
# shellcheck source=selftests/tap.sh
. "$(dirname "$0")/../tap.sh"

manual=$(dirname "$0")/../../Documentation/hosts.md
declare -A holder value

make_hosts()
{
	local host number=1

	for host in a b; do
		mkdir "$tmp/$host"
		unshare --net sh -c "touch $tmp/$host/made; exec sleep infinity" &
		holder[$host]=$!
		wait_until test -e "$tmp/$host/made"
	done
	ip link add eth0 netns "${holder[a]}" type veth peer eth0 netns "${holder[b]}"
	for host in a b; do
		(on "$host" "ip address add 192.0.2.$number/24 dev eth0; ip link set eth0 up")
		number=$((number + 1))
	done
}

# on HOST COMMAND: it replaces the calling shell.
on()
{
	cd "$tmp/$1"
	NPAMP_CONFIG=$PWD/config exec nsenter -t "${holder[$1]}" --net bash -c "$2" </dev/null
}

listens()
{
	nsenter -t "${holder[$1]}" --net ss -Hltn | grep -q .
}

fill_in()
{
	local word words=()

	for word in $1; do
		words+=("${value[$word]-$word}")
	done
	echo "${words[*]}"
}

test_manual()
{
	local line command checked=0

	set -f
	make_hosts
	while IFS= read -r line; do
		echo "$line"
		command=$(fill_in "${line#?# }")
		case $line in
		?'# '*' &')
			rm -f "$tmp/out"
			on "${line:0:1}" "exec ${command% &}" >"$tmp/out" 2>&1 &
			[[ $line != *serve* ]] || wait_until listens "${line:0:1}" ;;
		?'# '*)
			rm -f "$tmp/out"
			(on "${line:0:1}" "$command") >"$tmp/out" ;;
		*)
			[[ $line == *[a-z]* ]] || : "${value[$line]:=$(<"$tmp/out")}"
			wait_until grep -qsxF -- "$(fill_in "$line")" "$tmp/out"
			checked=$((checked + 1)) ;;
		esac
	done < <(awk '/^```/ { inside = /console/; next } inside' "$manual")
	assert_eq 9 "$checked"
	assert_eq 3 "$(printf '%s\n' "${value[@]}" | sort -u | wc -l)"
}

tap_main "$@"
