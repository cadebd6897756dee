# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Which test programs a command line names.  It needs nullglob, and the checkout as its folder.

# A whole run begins with these, so that no guest is still at one when the others are done.
longest=(hosts/frames across/model gateway/limits hosts/connect gateway/crowds mcp/stdio
	 gateway/promises tools/serve)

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
	if [ $# = 0 ]; then
		mapfile -t files < <(for pick in "${longest[@]}" '*'; do sources "$pick"; done |
				     awk '!seen[$0]++')
		cases=("${files[@]/*/}")
	fi
	for pick; do
		mapfile -t found < <(sources "$pick")
		[ ${#found[@]} -gt 0 ] || die "no test program is named $pick"
		for file in "${found[@]}"; do
			files+=("$file")
			[[ $pick == *:* ]] && cases+=("${pick#*:}") || cases+=('')
		done
	done
}
