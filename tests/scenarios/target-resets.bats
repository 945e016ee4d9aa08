#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The long version of target.bats' resets.
# slow-guest:
# links: direct roce

load helpers

teardown() {
	target_stop
}

@test "every buffer is accounted for after 100 resets and 100 disconnects under write load" {
	use_device
	target_start "$GUEST_ADDR" idle_timeout=1
	start_steady_host
	reset_writer 100 abandon_writes
	eventually target_at_rest 3
	steady_host_works
}
