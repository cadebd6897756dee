# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# What the tests of the tools share.  Each case has $tmp from tap.sh.

# shellcheck source=selftests/tap.sh
. selftests/tap.sh

tmp=''
samples=${CORPUS:-../shared}/samples
export agent=$PWD/build/selftests/tools/agent
export hello='{"format":"text","subformat":"english","content":"Hello"}'

agree()
{
	npampctl agreement add nlip --id 0x10
	npampctl agreement add lmos --id 0x11
	npampctl agreement add raw --id 0x12 --class opaque
	npampctl agreement add feed --id 0x13 --class stream
}

need_samples()
{
	[ -d "$samples" ] || skip "no samples in CORPUS"
}

# start COMMAND...: run a service, and return once it says that it listens.
start()
{
	local log line

	mkfifo "$tmp/fifo"
	"$@" 2>"$tmp/fifo" >>"$tmp/served" &
	exec {log}<"$tmp/fifo"
	rm "$tmp/fifo"
	read -r -u "$log" line
	[[ $line == *listening* || $line == *ready ]] || fail "$line"
}

# serve PROTOCOL OPTION...: at @PROTOCOL, where "call" goes.
serve()
{
	start npampctl serve "@$1" --proto "$@"
}

call()
{
	npampctl call "@$1" --proto "$@"
}

# fails STATUS TEXT COMMAND...: its output is left in $tmp/out and $tmp/err.
fails()
{
	local status=0

	"${@:3}" >"$tmp/out" 2>"$tmp/err" || status=$?
	[[ $status == "$1" && $(<"$tmp/err") == *"$2"* ]] ||
		fail "${*:3}: expected $1 and '$2', got $status and: $(<"$tmp/err")"
}

# contains TEXT WORDS
contains()
{
	[[ $1 == *"$2"* ]] || fail "line ${BASH_LINENO[0]}: no '$2' in: $1"
}

# lmos TYPE [MEMBERS]
lmos()
{
	printf '{"messageType":"%s","thingID":"lamp","messageID":"m1"%s}' "$1" "${2:+,$2}"
}

# Applies the lines on standard input as a whole configuration.
load()
{
	{ echo 'version 1'; cat; } | npampctl apply -
}

# initial_pid PID: what listings call that process.
initial_pid()
{
	{ grep -shP "^NSpid:\t\d+\t$1\$" /run/initial-proc/[0-9]*/status || true; } | cut -f 2
}

fresh_agreements()
{
	load </dev/null
	agree
}

# jail [OPTION]... COMMAND...: in a sandbox, as a user who has nothing else.
jailed=4242
jail()
{
	npampctl run --uid "$jailed" "$@"
}

# Lets other users into $tmp.
open_tmp()
{
	chmod 755 "${tmp%/*}"
}

# children PID
children()
{
	{ grep -slP "^PPid:\t$1$" /proc/[0-9]*/status || true; } | cut -d/ -f3
}
