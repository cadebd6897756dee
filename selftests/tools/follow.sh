# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Running the examples in a page of the manual, and comparing what they print.

# shellcheck source=selftests/tools/common.sh
. selftests/tools/common.sh

# Times, pids, the ids of answers and the widths of columns vary.
settled()
{
	sed -E -e 's/^[-0-9]{10}T[:0-9]{8}(( +[^ ]+){3}) +[0-9]+/TIME\1 PID/; s/ +/ /g' \
		-e 's/^( "messageID": ").*"/\1"/' "$1"
}

# save_files PAGE: each block that follows the words "as `NAME`:" becomes that file.
save_files()
{
	awk -v folder="$tmp" '
		/^```/ { inside = !inside; if (!inside) name = ""; next }
		inside && name { print >(folder "/" name) }
		!inside && match($0, / as `[^`]+`:$/) { name = substr($0, RSTART + 5, RLENGTH - 7) }
	' "$1"
}

# follow PAGE LINES: its console blocks, in one shell.  They have more than LINES lines.
follow()
{
	local line

	awk '/^```/ { inside = /console/; next } inside' "$1" >"$tmp/manual"
	save_files "$1"
	export NPAMP_CONFIG=$tmp/config
	cd "$tmp"
	while IFS= read -r -u 3 line; do
		echo "$line"
		case $line in
		*' >'[a-z]*' &')
			start sh -c "exec ${line:2:-2}" ;;
		*' &')	eval "start ${line:2:-2}" ;;
		*)	eval "${line:2}" 2>&1 || true
			# A reply has no newline of its own.
			[ -z "$(tail -c 1 "$tmp/followed")" ] || echo ;;
		esac
	done 3< <(grep '^[#$] ' manual) >followed
	diff <(settled "$tmp/manual") <(settled "$tmp/followed")
	[ "$(wc -l <"$tmp/manual")" -gt "$2" ]
}
