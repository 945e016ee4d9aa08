#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The programs of rdma-core and perftest.
# guest:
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
	stop_server
}

@test "rping verifies its data over IPv4 and IPv6" {
	rping_both_ends "$GUEST_ADDR" -C 10 -S 10000
	rping_both_ends "$GUEST_ADDR6" -C 10 -S 10000
	carried $((2 * 10 * 2 * 10000))
}

@test "ibv_rc_pingpong by polling and by events, and ibv_srq_pingpong" {
	both_ends ibv_rc_pingpong -d "$GUEST_DEVICE" -g 1 -n 20 -s 8192 -c
	both_ends ibv_rc_pingpong -d "$GUEST_DEVICE" -g 2 -n 20 -s 8192 -c -e
	both_ends ibv_srq_pingpong -d "$GUEST_DEVICE" -g 1 -n 80 -s 8192 -q 4 -c -e
	carried $((2 * 120 * 8192))
}

@test "ibv_rc_pingpong on demand, with an implicit MR, with prefetching and in device memory" {
	local option

	for option in -o -oO -oP -j; do
		both_ends ibv_rc_pingpong -d "$GUEST_DEVICE" -g 1 -n 10 -s 8192 -c "$option"
	done
	carried $((4 * 20 * 8192))
}

@test "perftest with --odp" {
	local verb

	for verb in write read send; do
		both_ends "ib_${verb}_bw" -d "$GUEST_DEVICE" -x 1 -F -n 50 -s 65536 --odp
	done
	carried $((3 * 50 * 65536))
}

@test "perftest's write, read and send bandwidth" {
	local verb

	for verb in write read send; do
		both_ends "ib_${verb}_bw" -d "$GUEST_DEVICE" -x 1 -F -n 50 -s 65536
	done
	carried $((3 * 50 * 65536))
}

@test "perftest's write, read and send latency" {
	local verb

	for verb in write read send; do
		both_ends "ib_${verb}_lat" -d "$GUEST_DEVICE" -x 1 -F -n 20 -s 64
	done
	carried $((3 * 20 * 64))
}
