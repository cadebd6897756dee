# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Which test programs a command line names.  It needs nullglob, and the checkout as its folder.

# sources PICK: the source files of the programs that it names.
sources()
{
	local name=${1%%:*} file

	[[ $name == */?* ]] || name=${name%/}/'*'
	# shellcheck disable=SC2231
	for file in selftests/${name%_test}_test.{c,sh,py}; do
		[ ! -e "$file" ] || echo "$file"
	done
}

# pick_programs [FOLDER | FOLDER/NAME | FOLDER/NAME:CASE]...
# Sets "files" to their sources, and "cases" to the one case of each, or to nothing for all.
pick_programs()
{
	local pick file found

	files=() cases=()
	[ $# -gt 0 ] || set -- '*'
	for pick; do
		mapfile -t found < <(sources "$pick")
		[ ${#found[@]} -gt 0 ] || die "no test program is named $pick"
		for file in "${found[@]}"; do
			files+=("$file")
			[[ $pick == *:* ]] && cases+=("${pick#*:}") || cases+=('')
		done
	done
}
