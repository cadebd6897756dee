# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# TAP for shell tests.  Source this, define functions named test_*, and end
# with: tap_main "$@"
#
# Each case runs in a subshell with errexit and pipefail, and has an empty
# folder $tmp.  Its background jobs are ended with it.  Its output is shown
# only if it fails.

fail()
{
	printf '%s\n' "$*" >&2
	exit 1
}

skip()
{
	printf '%s\n' "$*" >"$tmp.skip"
	exit 0
}

# assert_eq EXPECTED ACTUAL
assert_eq()
{
	[ "$1" = "$2" ] || fail "line ${BASH_LINENO[0]}: expected '$1', got '$2'"
}

# wait_until COMMAND...: try it for up to a minute.
wait_until()
{
	local deadline=$((SECONDS + 60)) pause=0.05

	until "$@"; do
		[ $SECONDS -lt $deadline ] || fail "never succeeded: $*"
		sleep $pause
		# Each try takes the guest's one CPU from the work that it waits for.
		pause=0.25
	done
}

tap_case()
(
	set -eE -o pipefail
	trap 'echo "line $LINENO: status $? from: $BASH_COMMAND" >&2' ERR
	trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT
	"$1"
)

# tap_main [CASE]...: run the cases named, or all in the file's order.
tap_main()
{
	local folder name number=0 result=0 status

	# shellcheck disable=SC2046
	[ $# -gt 0 ] || set -- $(sed -n 's/^test_\([a-zA-Z0-9_]*\)().*/\1/p' "$0")
	# errexit is off inside a condition, so a case must not be run as one.
	set +e
	folder=$(mktemp -d)
	echo "TAP version 13"
	echo "1..$#"
	for name; do
		tmp=$folder/$((++number))
		mkdir "$tmp"
		tap_case "test_$name" >"$tmp.log" 2>&1
		status=$?
		if [ $status != 0 ]; then
			awk '{ print "# " $0 }' "$tmp.log"
			echo "not ok $number $name"
			result=1
		elif [ -e "$tmp.skip" ]; then
			echo "ok $number $name # SKIP $(<"$tmp.skip")"
		else
			echo "ok $number $name"
		fi
	done
	rm -rf "$folder"
	exit $result
}
