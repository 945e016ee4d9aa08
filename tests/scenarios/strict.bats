#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Strict mode as its users see it. tests/verbs/strict.cpp has its rules.

load helpers

setup() {
	use_device
	echo 1 >"$DEVICE_DIR/sluice/strict"
}

teardown() {
	stop_server
	nvme_stop
	[[ ! -d $DEVICE_DIR ]] || echo 0 >"$DEVICE_DIR/sluice/strict"
	sluicectl findings --clear
}

@test "each kind is listed with what happened and its cure, after its device has gone" {
	mistake all
	rdma link del "$GUEST_DEVICE"
	run sluicectl findings
	equal "$status" 1
	matches "${lines[0]}" '^buffer-changed: mistake \(pid [1-9][0-9]*\), sluice0, QP [0-9]+, wr_id 7$'
	matches "$output" 'wr_id 7; the first of 2'
	matches "$output" 'CQ of 4 entries, which is fed by send queues of 16 in all, receive queues of 16'
	not matches "$output" '[{}]|older than'
	equal "$(grep -c '^  Cure: ' <<<"$output")" 6
	equal "$(sluicectl findings --json | jq -c '.findings[4] | [.kind, .wr_id, .read_wr_id, .uid]')" \
		'["missing-fence",7,6,0]'
	sluicectl findings --clear
	equal "$(sluicectl findings && sluicectl findings --json)" $'No findings.\n{"findings":[]}'
}

@test "a program's name stays text" {
	local name=$'a "b\\\n\e[1m{x}'

	ln -s "$(command -v mistake)" "$BATS_TEST_TMPDIR/$name"
	"$BATS_TEST_TMPDIR/$name" reuse_buffer
	run sluicectl findings
	equal "${#lines[@]}" 3
	equal "$(sluicectl findings --json | jq -r '.findings[].process')" 'a\x20"b\x5c\x0a\x1b[1m{x}'
}

@test "the module's parameters make the next link strict, and a wrong one changes nothing" {
	local parameters=/sys/module/sluice/parameters

	rdma link del "$GUEST_DEVICE"
	echo 1 >$parameters/strict
	echo no-receive,cq-overrun >$parameters/strict_ignore
	not tee $parameters/strict_ignore <<<fence
	device_add
	echo 0 >$parameters/strict
	echo >$parameters/strict_ignore
	use_device
	mistake all
	equal "$(sluicectl findings | grep -o '^[a-z-]*:' | xargs)" \
		'buffer-changed: mr-deregistered: nothing-signalled: missing-fence:'
	rdma link del "$GUEST_DEVICE"
}

@test "rping and NVMe over Fabrics pass, with no finding" {
	rping_both_ends "$GUEST_ADDR" -C 10 -S 10000
	nvme_load_target
	nvme_export "$GUEST_ADDR"
	nvme_connect "$GUEST_ADDR"
	fio_verify "$NVME_DISK" --io_size=1m
	sluicectl findings
}
