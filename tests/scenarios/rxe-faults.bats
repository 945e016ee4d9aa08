#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Stock rxe, in another guest, as the requester that meets a page fault.
# slow-guest: --peer-driver rxe --cpus 1

load helpers

@test "a slow fault fails no WRITE, SEND or READ, even if an RNR NAK would be fatal" {
	use_device
	matches "$(between here peer "$GUEST_ADDR" fault-sweep)" '6 faults outlasted'
}
