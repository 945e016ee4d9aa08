#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# T10 protection information between stock nvme-rdma and nvmet-sluice.
# guest:
# slow-guest: --kernel debug
# links: direct roce

load helpers
pi_hooks

# The host registers first and the target second, so each is made to send a bad tuple
# and to receive one. The host then tries again.
injected_tuples_are_caught() {
	local read=(dd if="$NVME_DISK" of=/dev/null iflag=direct bs=8k count=1)
	local write=(dd if=/dev/zero of="$NVME_DISK" oflag=direct bs=8k count=1)
	local skip errors

	errors=$(counter pi_errors)
	for skip in 0 1; do
		inject corrupt-tuple skip=$skip
		"${write[@]}"
		inject corrupt-tuple skip=$skip
		"${read[@]}"
	done
	equal "$(counter pi_errors)" $((errors + 4))

	inject corrupt-tuple count=all
	not "${write[@]}"
	inject clear
}

@test "fio verifies I/O whose tuples are passed through, and inserted and stripped" {
	pi_scsi_disk
	pi_connect sluice
	pi_verify "$NVME_DISK"
	pi_verify_offloaded "$NVME_DISK"
}

@test "a bad bit or tag fails its read or write, and nothing else" {
	pi_scsi_disk dif=0
	pi_connect sluice
	pi_faults_are_caught
	injected_tuples_are_caught
	pi_offload "$NVME_DISK"
	pi_rot_is_caught "$NVME_DISK"
}
