#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Stock nvme-rdma against stock nvmet-rdma in another guest.
# slow-guest: --pair

load helpers

setup() {
	use_device
	on_peer use_device
}

teardown() {
	nvme_disconnect
	on_peer nvme_stop
}

@test "fio verifies I/O, which takes the wire although direct is on" {
	on_peer nvme_load_target use_srq=1
	on_peer nvme_export "$PEER_ADDR"
	nvme_connect "$PEER_ADDR"
	fio_verify "$NVME_DISK"
	carried $((2 * VERIFIED_BYTES)) roce
	equal "$(counter icrc_errors) $(on_peer counter icrc_errors)" '0 0'
}

@test "fio verifies I/O over IPv6 without an SRQ" {
	on_peer nvme_load_target use_srq=0
	on_peer nvme_export "$PEER_ADDR6"
	nvme_connect "$PEER_ADDR6"
	fio_verify "$NVME_DISK"
	carried $((2 * VERIFIED_BYTES)) roce
}
