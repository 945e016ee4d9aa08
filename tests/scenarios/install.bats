#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# make install and make uninstall.
# slow-guest: none

load helpers

setup() {
	cd "$BATS_TEST_DIRNAME/../.." || return
	STAGE=$BATS_TEST_TMPDIR/stage
	make -s KERNEL=stock install DESTDIR="$STAGE"
}

@test "stock tools find what was installed, with no environment variable" {
	# shellcheck disable=SC2016 # the guest's shell expands these
	run scripts/guest --bare bash -ec '
		! modprobe -q sluice || exit 1
		tar -C "$0" -c . | tar -C / -x --keep-directory-symlink
		depmod
		rdma link add sluice0 type sluice netdev eth0
		ibv_devinfo' "$STAGE"
	equal "$status" 0
	matches "$output" 'hca_id:.sluice0.*PORT_ACTIVE'
}

@test "make uninstall leaves no file behind" {
	matches "$(find "$STAGE" -type f)" 'updates/sluice\.ko'
	make -s KERNEL=stock uninstall DESTDIR="$STAGE"
	equal "$(find "$STAGE" ! -type d)" ''
}
