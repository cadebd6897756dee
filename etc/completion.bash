# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Completion for npampctl.  Commands, verbs and options are read from --help.

# _npampctl_names COMMAND COLUMN: from a listing, which needs privilege.
_npampctl_names()
{
	"$program" "${netns[@]}" "$1" 2>/dev/null | awk -v column="$2" 'NR > 1 { print $column }'
}

_npampctl_services()
{
	_npampctl_names sockets 3 | grep ^@ | sort -u
}

_npampctl_host_services()
{
	local netns=()

	_npampctl_services
}

# Prints the words that may follow, one on each line.
_npampctl_words()
{
	case $previous in
	-n|--netns|--host)
			ls /run/netns 2>/dev/null ;;
	--uid)		compgen -u ;;
	--proto)	_npampctl_names agreement 1; printf '%s\n' nlip lmos mcp ;;
	--peer)		_npampctl_names peer 1 ;;
	--service|--allow)
			_npampctl_services ;;
	--rate)		printf '%s\n' "${current%%/*}"/{s,min,h} ;;
	--read|--write|--file|--passwd)
			;;
	--class)	printf '%s\n' opaque http stream jsonrpc nlip lmos mcp ;;
	--content)	printf '%s\n' json cbor grpc ;;
	--effect)	printf '%s\n' none ;&
	--max-effect)	printf '%s\n' read_only {,non_}idempotent_write destructive ;;
	*)		_npampctl_by_position ;;
	esac
}

_npampctl_by_position()
{
	local help

	help=$("$program" "${words[@]:0:1}" --help 2>/dev/null)
	case $current:${words[*]} in
	-*)		grep -oE -- '--[a-z][a-z-]+' <<<"${help%%Example*} --help --netns" ;;
	*:)		sed -n '/^Commands/,/^$/s/^  \([a-z]*\) .*/\1/p' <<<"$help" ;;
	*:call|*:discover|*:doctor)	_npampctl_services ;;
	*:expose)			_npampctl_host_services; echo show ;;
	*:unexpose)			_npampctl_names expose 1 ;;
	*:'agreement del'|*:'peer del')	_npampctl_names "${words[0]}" 1 ;;
	*:*' '*)	;;
	*)		sed -nE 's/^(Usage:)? +npampctl [a-z]+ \[?([a-z]+).*/\2/p; /^$/q' <<<"$help" ;;
	esac
}

_npampctl()
{
	local program=$1 current=$2 previous=$3 netns=() words=() all word i

	# COMP_WORDS is split at "@", "=" and ":" too.
	read -ra all <<<"${COMP_LINE:0:COMP_POINT-${#current}}"
	for ((i = 1; i < ${#all[@]}; i++)); do
		case ${all[i]} in
		-n|--netns)	netns=(-n "${all[++i]-}") ;;
		-*)		;;
		*)		words+=("${all[i]}") ;;
		esac
	done
	[[ $previous != @ ]] || previous=${all[-1]}
	# Not through compgen -W, which would expand what others have named.
	COMPREPLY=()
	while IFS= read -r word; do
		[[ $word != "$current"* ]] || COMPREPLY+=("$word")
	done < <(_npampctl_words | sort -u)
}

complete -o default -F _npampctl npampctl
