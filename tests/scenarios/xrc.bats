#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Stock programs that use XRC, within a host on each link and between two guests.
# slow-guest: --env SUITE_LINK=direct
# slow-guest: --env SUITE_LINK=roce
# slow-guest: --pair --cpus 1 --env SERVER_PLACE=peer

load helpers

setup() {
	export LINK=${SUITE_LINK:-roce}
	PLACE=${SERVER_PLACE:-here} ADDRESS=$GUEST_ADDR
	[[ $PLACE == here ]] || ADDRESS=$PEER_ADDR
	use_device
}

teardown() {
	stop_server
	equal "$(counter icrc_errors) $(counter malformed_packets)" '0 0'
}

@test "ibv_xsrq_pingpong by polling, by events and on demand" {
	local options

	matches "$(ibv_devinfo -v -d "$GUEST_DEVICE")" $'\tXRC\n'
	for options in -g1 -eg2 -og1; do
		between "$PLACE" here "$ADDRESS" ibv_xsrq_pingpong -n 10 -s 8192 "$options"
	done
	carried $((3 * 20 * 8192))
}

@test "rdma_xserver and rdma_xclient" {
	serve_at "$PLACE" rdma_xserver -c x
	at "$PLACE" eventually cm_listens 7471
	matches "$(rdma_xclient -c x -s "$ADDRESS")" 'end 0$'
	served
	holds /run/server.log $'rdma_xserver: start\nrdma_xserver: end 0'
}

@test "rdma lists the QPs and the SRQ of a server" {
	serve ibv_xsrq_pingpong
	eventually tcp_listens 18515
	matches "$(rdma resource show qp)" 'type XRC_TGT'
	matches "$(rdma resource show srq)" 'type XRC'
}

# An emulated peer may stand still for longer than perftest's default timeout allows.
@test "perftest's bandwidth and latency" {
	local verb options=(-c XRC -x 1 -F -n 20 -u 18)

	for verb in send write read; do
		between "$PLACE" here "$ADDRESS" "ib_${verb}_bw" "${options[@]}" -s 65536
		between "$PLACE" here "$ADDRESS" "ib_${verb}_lat" "${options[@]}" -s 64
	done
	between "$PLACE" here "$ADDRESS" ib_atomic_bw "${options[@]}"
	carried $((3 * 20 * 65536))
}

@test "libfabric's rdm endpoint" {
	use_libfabric
	local pingpong=(env FI_VERBS_PREFER_XRC=1 FI_OFI_RXM_USE_SRX=1
		"${FI_PINGPONG[@]}" -e rdm -d "$GUEST_DEVICE-xrc" -S 300000)

	at "$PLACE" use_libfabric
	serve_at "$PLACE" "${pingpong[@]}"
	at "$PLACE" eventually tcp_listens 47592
	call_from here "${pingpong[@]}" "$ADDRESS"
	carried $((10 * 300000))
}
