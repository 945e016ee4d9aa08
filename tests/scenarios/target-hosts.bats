#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# nvmet-sluice under hosts that are wrong, slow or greedy.
# links: direct roce

load helpers

setup() {
	use_device
	target_start "$GUEST_ADDR" idle_timeout=1
}

teardown() {
	target_stop
}

# fails_alone STATUS NAME=NUMBER...: the command gets that status, and every queue works on.
fails_alone() {
	equal "$(test_host command "${@:2}")" "status=$1 own=ok other=ok admin=0x0"
}

# ends_its_queue NAME=NUMBER...: the target disconnects that queue, and the others work on.
ends_its_queue() {
	equal "$(test_host command "$@")" 'status=closed other=ok admin=0x0'
}

@test "bad connect data is rejected with the transport's reason" {
	start_steady_host
	equal "$(test_host request qid=1 hsqsize=63 hrqsize=64)" 'accepted depth=64'
	equal "$(test_host request format=1)" 'rejected status=2'
	equal "$(test_host request qid=65535)" 'rejected status=3'
	equal "$(test_host request hsqsize=32)" 'rejected status=4'
	equal "$(test_host request qid=1 hsqsize=65535)" 'rejected status=4'
	equal "$(test_host request hrqsize=0)" 'rejected status=5'
	equal "$(test_host request ird=0)" 'rejected status=7'
	equal "$(test_host request qid=1 controller=0xffff)" 'rejected status=9'
	equal "$(test_host connect qid=2)" 'status=0x182 again=0x0'
	equal "$(test_host connect depth=64)" 'status=0x182 again=0x0'
	steady_host_works
}

@test "a bad SGL fails its command, and a bad capsule or key its queue" {
	export_slow_disk 2000 1024
	start_steady_host
	fails_alone 0x0 opcode=1 type=0x01 offset=512 length=512 size=1088
	fails_alone 0x11 opcode=2 type=0x20 length=512
	fails_alone 0x11 opcode=2 type=0x01 length=512 size=576
	fails_alone 0x16 opcode=1 type=0x01 offset=0xffffffffffffff00 length=512 size=576
	fails_alone 0xf opcode=1 type=0x01 length=512 size=575
	fails_alone 0xf opcode=2 length=1024
	fails_alone 0x2 opcode=2 length=0xffffff
	ends_its_queue size=63
	ends_its_queue size=4161
	ends_its_queue opcode=1 length=512 key=1
	ends_its_queue opcode=2 length=512 key=1
	ends_its_queue opcode=2 nsid=2 length=512 count=200
	eventually target_at_rest 3
	steady_host_works
}

@test "508 slow reads cost a light user no RNR NAK, and the pool shrinks afterwards" {
	echo 5 >"$TARGET_PARAMETERS/idle_timeout"
	start_steady_host
	# The host numbers its disks in no fixed order, so it connects while there is only one.
	nvme_connect "$GUEST_ADDR"
	export_slow_disk 2000 1024
	for _ in 1 2 3 4; do
		start_slow_host
	done
	eventually target_holds 'active >= 508 && posted >= 508'
	more_commands 508

	naks=$(counter rnr_naks_sent)
	before=$(target_stat commands)
	dd if="$NVME_DISK" of=/dev/null bs=4k count=50 iflag=direct status=none
	# Had each read waited for the slow ones, fifty rounds of those would have passed.
	target_holds "commands < $before + 25 * 508"
	more_commands 508
	equal "$(counter rnr_naks_sent)" "$naks"

	stop_load
	nvme_disconnect
	echo 1 >"$TARGET_PARAMETERS/idle_timeout"
	eventually target_at_rest 3
	steady_host_works
}
