#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A kernel that was booted without IPv6.
# slow-guest: --append ipv6.disable=1

load helpers

@test "RoCE works over IPv4" {
	LINK=roce use_device
	rping_between here here "$GUEST_ADDR"
	at_least "$(counter wire_rx_packets)" 1
}

@test "an InfiniBand port refuses an IPv6 peer" {
	ib_add mesh0 "$GUEST_NETDEV" 192.0.2.2
	run ib_plug mesh0 2001:db8::2
	matches "$output" 'Address family not supported'
	holds /sys/class/infiniband/mesh0/sluice/peer 192.0.2.2
}
