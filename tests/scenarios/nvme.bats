#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Stock nvme-rdma against stock nvmet-rdma, in one guest.
# guest:
# slow-guest: --kernel debug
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
	nvme_stop
}

@test "fio verifies I/O without an SRQ, and every vector does work" {
	local vector before=()

	for vector in "$DEVICE_DIR"/sluice/vectors/*; do
		before[${vector##*/}]=$(<"$vector/notifications")
	done
	nvme_load_target use_srq=0
	nvme_export "$GUEST_ADDR"
	matches "$(nvme_discover "$GUEST_ADDR")" "subnqn: +$NQN"
	nvme_connect "$GUEST_ADDR"
	equal "$(rdma resource show srq)" ''
	fio_verify "$NVME_DISK"
	carried $((2 * VERIFIED_BYTES))
	equal "${#before[@]}" "$(nproc)"
	for vector in "${!before[@]}"; do
		at_least "$(<"$DEVICE_DIR/sluice/vectors/$vector/notifications")" $((before[vector] + 1))
	done
}

@test "fio verifies I/O with use_srq, over IPv6" {
	nvme_load_target use_srq=1
	nvme_export "$GUEST_ADDR6"
	nvme_connect "$GUEST_ADDR6"
	matches "$(rdma resource show srq)" "dev $GUEST_DEVICE srqn"
	fio_verify "$NVME_DISK"
	carried $((2 * VERIFIED_BYTES))
}

@test "fio verifies polled I/O on poll queues, and rmmod succeeds afterwards" {
	nvme_load_target
	nvme_export "$GUEST_ADDR"
	nvme_connect "$GUEST_ADDR" --nr-poll-queues=2
	matches "$(rdma resource show cq)" 'poll-ctx DIRECT'
	holds "/sys/block/${NVME_DISK##*/}/queue/io_poll" 1
	fio_verify "$NVME_DISK" --ioengine=io_uring --hipri
	carried $((2 * VERIFIED_BYTES))
	nvme_stop
	# They would go with the module.
	sluicectl findings
	rmmod sluice
	[[ ! -e $DEVICE_DIR ]]
}
