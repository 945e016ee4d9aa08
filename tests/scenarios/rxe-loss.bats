#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Stock rxe in another guest asks, and some of the answers are lost.
# slow-guest: --peer-driver rxe --cpus 1

load helpers

setup() {
	use_device
	echo 0 >"$DEVICE_DIR/sluice/gso"
	tc qdisc add dev "$GUEST_NETDEV" root netem loss 3%
}

teardown() {
	stop_server
	tc qdisc del dev "$GUEST_NETDEV" root
	echo 1 >"$DEVICE_DIR/sluice/gso"
}

# survives PROGRAM OPTION...: at depths that rxe rounds up.
survives() {
	local depth before

	for depth in 3 6; do
		before=$(counter duplicate_requests)
		between here peer "$GUEST_ADDR" "$@" -F -x 1 -n 500 -o "$depth"
		at_least "$(counter duplicate_requests)" $((before + 1))
	done
	equal "$(counter qp_errors)" 0
}

@test "READs at a depth that is no power of two" {
	survives ib_read_bw -s 512
}

@test "atomics at a depth that is no power of two" {
	survives ib_atomic_bw
}
