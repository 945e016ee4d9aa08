#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The manual's commands, as they stand there.
# slow-guest:

load helpers

setup() {
	use_device
}

teardown() {
	stop_server
	iser_stop
	[[ ! -e /run/netns/box ]] || ip netns del box
	[[ ! -e /sys/class/infiniband/rxe0 ]] || rdma link del rxe0
	eventually test ! -e /sys/class/infiniband/host0
}

sudo() {
	"$@"
}

# follow PAGE HEADING NUMBER: run that block of the section.
follow() {
	local commands

	commands=$(awk -v heading="$2" -v number="$3" '/^#+ / { inside = $0 == heading }
		/^```/ { fences += inside; next } inside && fences == 2 * number - 1' \
		"$BATS_TEST_DIRNAME/../../docs/$1.md")
	matches "$commands" .
	eval "$commands"
}

@test "NVMe over Fabrics" {
	follow workloads '# Workloads' 1
	follow workloads '## NVMe over Fabrics' 1
	follow workloads '## NVMe over Fabrics' 2
	NQN=nqn.2014-08.org.example:disk eventually nvme_find_disk
	matches "$(nvme list)" "$NVME_DISK"
	fio_verify "$NVME_DISK"
	carried $((2 * VERIFIED_BYTES))
	follow workloads '## NVMe over Fabrics' 3
	equal "$(find "$NVMET"/{ports,subsystems} -mindepth 1)" ''
}

@test "iSER" {
	follow workloads '# Workloads' 1
	follow workloads '## iSER' 1
	iscsid_start
	follow workloads '## iSER' 2
	eventually iser_find_disk
	matches "$(lsblk -S)" "${SCSI_DISK##*/}"
	fio_verify "$SCSI_DISK"
	carried $((2 * VERIFIED_BYTES))
	follow workloads '## iSER' 3
	equal "$(find /sys/kernel/config/target -name '*disk')" ''
}

@test "a network namespace with a device of its own" {
	follow networking '## Namespaces' 1
	eventually ip netns exec box sluicectl doctor box0
	serve ip netns exec box rping -s
	eventually ip netns exec box sh -c 'rdma resource show cm_id state LISTEN | grep -q :7174'
	matches "$(timeout 120 rping -c -v -C 3 -a 203.0.113.2)" 'rdma-ping-2'
}

@test "moving from rxe" {
	rdma link del "$GUEST_DEVICE"
	eventually rdma link add rxe0 type rxe netdev eth0
	follow install '## Moving from rxe' 1
	matches "$(sluicectl status)" '^rxe0: active on eth0'
}
