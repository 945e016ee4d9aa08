#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A short look at Linux 6.1, on which 'make test-all' runs the main scenarios in full.
# guest: --kernel 6.1

load helpers

setup() {
	use_device
}

teardown() {
	target_stop
}

@test "a program and both modules carry verified data on either link" {
	local link

	matches "$(uname -r)" '^6\.1\.'
	target_start "$GUEST_ADDR"
	nvme_connect "$GUEST_ADDR"
	for link in direct roce; do
		use_link "$link"
		rping_both_ends "$GUEST_ADDR" -C 2 -S 10000
		fio_verify "$NVME_DISK"
		carried $((2 * VERIFIED_BYTES)) "$link"
	done
}
