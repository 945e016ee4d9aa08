#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# ibv_wr_flush(), under a libibverbs that has it: on persistent memory, and with rxe.
# slow-guest: none --pair

load helpers

setup() {
	cd "$BATS_TEST_DIRNAME/../.." || return
	LIBRARY=$(scripts/rdma-core-release 56)
}

# flushes KERNEL KIND [GUEST_OPTION...]
flushes() {
	run scripts/guest --kernel "$1" --peer-driver rxe --append 'memmap=256M!1G' --timeout 900 \
		"${@:3}" tests/network/flushes "$LIBRARY" "$2"
	equal "$status" 0
	matches "$output" "$2 verified"
}

@test "persistent memory, pinned and on demand, on both links" {
	flushes stock persistence
	flushes newest persistence
}

@test "to and from rxe, also at 5% loss" {
	flushes stock rxe --cpus 1
}
