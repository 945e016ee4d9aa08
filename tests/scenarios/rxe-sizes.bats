#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Every kind of message, to and from stock rxe in another guest.
# guest: --peer-driver rxe --cpus 1

load helpers

@test "RC, UC and UD messages of sizes around each MTU, both ways, over IPv4 and IPv6" {
	use_device
	matches "$(between here peer "$GUEST_ADDR" size-sweep)" '208 sizes verified'
	carried $((1 << 20)) roce
	equal "$(counter icrc_errors) $(counter malformed_packets)" '0 0'
}
