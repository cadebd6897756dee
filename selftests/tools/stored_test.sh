#!/bin/bash
# SPDX-License-Identifier: MIT
# The files that version 0.1.0 stored work as they are, and are left as they are.
# shellcheck disable=SC2317
# shellcheck source=selftests/tools/common.sh
. selftests/tools/common.sh

stored=selftests/tools/fixtures/0.1.0

restore_folder()
{
	export NPAMP_CONFIG=$tmp/npamp
	install -D -m 644 "$stored/peers" "$NPAMP_CONFIG/peers"
	install -m 600 "$stored/public-test-key.pem" "$NPAMP_CONFIG/identity.pem"
}

folder_is_unchanged()
{
	cmp "$stored/peers" "$NPAMP_CONFIG/peers"
	cmp "$stored/public-test-key.pem" "$NPAMP_CONFIG/identity.pem"
}

test_saved_configuration_is_saved_again_the_same()
{
	npampctl apply "$stored/saved.conf"
	npampctl save | diff "$stored/saved.conf" -
}

test_identity_and_peers_mean_what_they_did()
{
	restore_folder
	assert_eq 11qYAYKxCrfVS/7TyWQHOg7hcvPapiMlrwIaaPcHURo= "$(npampctl identity)"
	npampctl peer --json | diff "$stored/peers.json" -
	folder_is_unchanged
}

# The stored identity is a key of the stored peer "billing", so this host is that peer.
test_call_between_hosts_uses_all_four_files()
{
	local file=$stored/gateway.conf

	restore_folder
	ip address add 192.0.2.2/32 dev lo
	npampctl apply "$stored/shipped.conf"
	npampd 2>"$tmp/daemon" &
	wait_until grep -q ready "$tmp/daemon"
	# shellcheck disable=SC2016
	start npampctl serve npamp://192.0.2.2:7000 --proto nlip --exec 'echo $NPAMP_CALLER_PEER'
	# shellcheck disable=SC2046 # systemd splits $ARGS into words too
	npamp-gateway --check-unit "$file" $(sed 's/^ARGS=//' "$file") 2>"$tmp/gateway" &
	wait_until grep -q ready "$tmp/gateway"
	contains "$(setpriv --reuid 1000 curl -sS --json "$hello" 127.0.0.1:8080/nlip)" billing
	folder_is_unchanged
}

tap_main "$@"
