#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# What the GitHub Action makes of its inputs. Its copy has a stand-in for scripts/guest.
# guest: none

load helpers

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	cp -r "$BATS_TEST_DIRNAME/../../scripts" .
	printf '%s\n' '#!/bin/sh' 'printf "<%s>" "$@"' 'exit 7' >scripts/guest
	export GITHUB_WORKSPACE='/a workspace' SLUICE_ACTION_MODE=guest SLUICE_ACTION_RUN=true
}

# refused MESSAGE NAME=VALUE...
refused() {
	run env "${@:2}" scripts/action
	equal "$status" 1
	matches "$output" "action: $1"
}

# shellcheck disable=SC2016 # it must stay text
@test "commands and options reach the guest as text, and its status comes back" {
	run env SLUICE_ACTION_RUN=$'echo "$(a)"\n./b *' SLUICE_ACTION_KVM=true \
		SLUICE_ACTION_OPTIONS=$'--pair  --env \'A=$(touch c) *\'\n--timeout 900\n' scripts/action
	equal "$status" 7
	equal "$output" '<--share></a workspace><--pair><--env><A=$(touch c) *><--timeout><900><--kvm><-->'$'<bash><-eo><pipefail><-c><echo "$(a)"\n./b *>'
	run scripts/action
	equal "$output" '<--share></a workspace><--><bash><-eo><pipefail><-c><true>'
	run env SLUICE_ACTION_STRICT=true scripts/action
	matches "$output" '<--strict><-->'
}

@test "a wrong input is named" {
	refused "the input 'mode' is guest or load, not 'host'" SLUICE_ACTION_MODE=host
	refused "the input 'kvm' is true or false, not 'yes'" SLUICE_ACTION_KVM=yes
	refused "the input 'strict' is true or false, not '1'" SLUICE_ACTION_STRICT=1
	refused "the mode guest needs the input 'run'" SLUICE_ACTION_RUN=
	refused "the input 'netdev' is for the mode load" SLUICE_ACTION_NETDEV=eth0
	refused "cannot split the input 'options'" SLUICE_ACTION_OPTIONS="--env 'A=b"
}
