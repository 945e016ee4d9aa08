#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The kernel's socket families over RDMA. SMC-R looks for its device on the interface
# that TCP takes, so it needs two hosts.
# slow-guest: --pair --cpus 1

load helpers

setup() {
	LINK=roce use_device
}

# Both families keep their connections, and send on them, until their module goes.
teardown() {
	stop_server
	eventually rmmod "$MODULE"
	on_peer eventually rmmod "$MODULE"
	eventually no_connections
}

# echoes rds|smc MODULE
echoes() {
	local program=$BATS_TEST_DIRNAME/../network/socket-echo

	MODULE=$2
	modprobe "$MODULE"
	peer modprobe "$MODULE"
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
