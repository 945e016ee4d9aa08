#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A clone of HEAD in a new, minimal Debian 13, with an empty cache. Needs root or sudo.
# slow-guest: none

load helpers
load ../packages/system

setup_file() {
	local checkout

	checkout=$(realpath "$BATS_TEST_DIRNAME/../..")
	export SYSTEM=$BATS_FILE_TMPDIR/system
	"$checkout/scripts/deps" host-deb-test
	make_system trixie --include=make
	git clone -q "file://$checkout" "$BATS_FILE_TMPDIR/sluice"
	as_root cp -r "$BATS_FILE_TMPDIR/sluice" "$SYSTEM"
}

teardown_file() {
	remove_system
}

@test "make demo sets everything up, and verifies data on Debian 13's own kernel" {
	run inside make -C /sluice demo
	equal "$status" 0
	matches "$output" 'Unpacking Linux [^ ]*deb13-amd64.*All data verified'
}

@test "a guest boots Debian 12's Linux 6.1, where Debian 13's programs use sluice" {
	run inside env NVMET_SRC=none /sluice/scripts/guest --kernel 6.1 \
		sh -ec 'uname -r; ibv_devinfo; sluicectl doctor'
	equal "$status" 0
	matches "$output" $'\n6\\.1\\.[^ ]*amd64\n.*PORT_ACTIVE.*All is well'
}

@test "a target whose script is in Python installs that first" {
	inside apt-get purge -y python3-minimal
	not test -e "$SYSTEM/usr/bin/python3"
	run inside make -C /sluice lint FILES=scripts/lint
	equal "$status" 0
	matches "$output" 'lint: flake8 passed'
}
