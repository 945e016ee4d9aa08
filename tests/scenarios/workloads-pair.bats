#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The kernel's socket families over RDMA. SMC-R looks for its device on the interface
# that TCP takes, so it needs two hosts.
# slow-guest: --pair --cpus 1

load helpers

setup() {
	LINK=roce use_device
}

teardown() {
	stop_server
}

# echoes rds|smc MODULE
echoes() {
	local program=$BATS_TEST_DIRNAME/../network/socket-echo

	modprobe "$2"
	peer modprobe "$2"
	peer rm -f /run/echo-ready
	serve_at peer "$program" "$1" "$PEER_ADDR"
	on_peer eventually test -e /run/echo-ready
	call_from here "$program" "$1" "$GUEST_ADDR" "$PEER_ADDR"
	carried $((2 * 4 * 100000)) roce
}

@test "RDS" {
	echoes rds rds_rdma
}

@test "SMC-R" {
	echoes smc smc
}
