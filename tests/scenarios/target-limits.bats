#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# How nvmet-sluice shares out, caps and takes back what hosts can hold.

load helpers

setup() {
	use_device
	target_start "$GUEST_ADDR" idle_timeout=1
}

teardown() {
	target_stop
}

burst_raises_limit_event() {
	test_host command depth=256 count=255 &&
		target_holds 'limit_events > 0'
}

@test "a burst raises the limit event, and quiet or silent hosts give everything back" {
	target_set_port param_max_queue_size 256
	start_steady_host
	eventually burst_raises_limit_event
	equal "$(test_host silent)" closed
	echo 1 >"$TARGET_PARAMETERS/connect_timeout"
	equal "$(test_host hold)" $'holding=1\nclosed'
	eventually target_at_rest 3
	steady_host_works
}

@test "hosts that wait for a full disk hold up nobody else" {
	# A queue on each vector sleeps in the block layer, with over a minute of work ahead of it.
	export_slow_disk 1000 1
	start_steady_host
	for _ in 1 2; do
		start_load nvmf-test-host "$GUEST_ADDR" "$NQN" command opcode=2 nsid=2 length=512 \
			depth=128 count=127
	done
	eventually target_holds 'in_use > 200'
	steady_host_works
	target_holds 'in_use > 100'
}

@test "at the cap a new I/O queue is refused, but an admin queue is not" {
	echo 1024 >"$TARGET_PARAMETERS/max_buffers"
	start_load nvmf-test-host "$GUEST_ADDR" "$NQN" hold count=100 depth=256
	eventually holds /run/load.log "rejected status=6 holding=$((2 * $(nproc)))"
	target_holds 'refused == 1'
	matches "$(dmesg)" 'refused a queue of depth 256 .* max_buffers=1024 reached'
	matches "$(nvme_discover "$GUEST_ADDR")" "$NQN"

	stop_load
	eventually target_holds 'queues == 0 && posted == 0'
	equal "$(test_host request qid=1 hsqsize=255)" 'accepted depth=256'
}
