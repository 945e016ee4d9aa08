#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# nvmet-sluice under the kernel's own host.
# guest:
# slow-guest: --strict
# slow-guest: --kernel 6.1
# slow-guest: --kernel newest
# slow-guest: --kernel arm64
# slow-guest: --kernel arm64-16k
# links: direct roce

load helpers

setup() {
	use_device
}

teardown() {
	target_stop
}

@test "fio verifies I/O on queues that are spread over the vectors" {
	target_start "$GUEST_ADDR"
	matches "$(nvme_discover "$GUEST_ADDR")" "subnqn: +$NQN.traddr: +$GUEST_ADDR"
	nvme_connect "$GUEST_ADDR"
	fio_verify "$NVME_DISK"
	carried $((2 * VERIFIED_BYTES))
	eventually target_holds "queues == $(nproc) + 1 && srqs == $(nproc) && in_use == 0"
	not grep ' commands=0 ' "$TARGET_STATS"
}

@test "resets and disconnects under write load lose no buffer" {
	target_start "$GUEST_ADDR" idle_timeout=1
	start_steady_host
	reset_writer 2 abandon_writes
	eventually target_at_rest 3
	steady_host_works
}
