#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# One NVMe run under KASAN and lockdep, whose reports fail the guest.
# slow-guest: --kernel debug

load helpers

teardown() {
	nvme_stop
}

@test "the kernel is silent through verified I/O on both links, and rmmod" {
	local link

	use_device
	nvme_load_target use_srq=1
	nvme_export "$GUEST_ADDR"
	nvme_connect "$GUEST_ADDR"
	for link in direct roce; do
		use_link "$link"
		fio_verify "$NVME_DISK"
		carried $((2 * VERIFIED_BYTES)) "$link"
	done
	nvme_stop
	rmmod sluice
}
