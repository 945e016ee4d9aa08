#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# nvmet-sluice under the debug kernel's checkers, with allocations that fail.
# slow-guest: --kernel debug

load helpers

FAILSLAB=/sys/kernel/debug/failslab

teardown() {
	echo 0 >"$FAILSLAB/probability"
	target_stop
}

# fail_allocations PERCENT: of those that the transport's own code makes.
fail_allocations() {
	local start size

	start=$(</sys/module/nvmet_sluice/sections/.text)
	size=$(size -A "$(modinfo -n nvmet-sluice)" | awk '$1 == ".text" { print $2 }')
	echo "$start" >"$FAILSLAB/require-start"
	printf '%#x\n' $((start + size)) >"$FAILSLAB/require-end"
	echo 4 >"$FAILSLAB/stacktrace-depth"
	echo N >"$FAILSLAB/ignore-gfp-wait"
	echo 0 >"$FAILSLAB/verbose"
	echo -1 >"$FAILSLAB/times"
	echo "$1" >"$FAILSLAB/probability"
}

@test "failed allocations and a lost host lose no buffer and no command" {
	use_device
	target_start "$GUEST_ADDR" idle_timeout=1
	start_steady_host
	export_slow_disk 200 1024
	start_load nvmf-test-host "$GUEST_ADDR" "$NQN" command opcode=1 nsid=2 type=1 length=512 \
		size=576 depth=128 count=127 rounds=2 pause=1
	eventually holds /run/load.log connected
	fail_allocations 50
	kill "${LOADS[@]}"
	eventually holds /run/load.log $'connected\nstatus=0x0 own=ok other=ok admin=0x0'
	echo 0 >"$FAILSLAB/probability"
	target_holds 'alloc_failures > 0'
	stop_load

	abandon_writes
	eventually target_at_rest 3
	steady_host_works
}
