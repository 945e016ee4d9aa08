#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# What a network plug-in does with an interface, and what a container then sees.
# guest:
# slow-guest: --kernel 6.1
# slow-guest: --kernel newest

load helpers

setup() {
	cable here right
	ip netns add pod
}

teardown() {
	unplug end1
}

# address PLACE INTERFACE
address() {
	configure "$1" "link set $2 up" "address add 203.0.113.1/24 dev $2"
}

# The core adds the GID from a worker, after the port has become active.
is_addressed() {
	is_active dev1 && PORT_DIR=/sys/class/infiniband/dev1/ports/1 has_gid '.*:ffff:cb00:7101'
}

@test "a device stays when its interface moves into a pod and back, and serves it there" {
	plug here end1 1
	plug right end2 2
	ip link set end1 netns pod name net1
	address pod net1
	eventually is_addressed
	equal "$(at pod ls /sys/class/infiniband/dev1/device/net)" net1
	rping_between right pod 203.0.113.2
	ip -n pod link set net1 netns $$ name end1
	eventually not at pod grep :12B7 /proc/net/udp
	ip netns del pod
	address here end1
	eventually is_addressed
	rping_between here right 203.0.113.1
}

@test "an InfiniBand port is plugged in from a pod, where sluicectl knows it" {
	configure right 'link set end2 up' 'address add 203.0.113.2/24 dev end2'
	at right ib_add far end2 203.0.113.1
	ib_add near end1
	ip link set end1 netns pod
	address pod end1
	at pod ib_plug near 203.0.113.2
	eventually ib_is near INIT
	# shellcheck disable=SC2034 # the helpers run it
	DOCTOR=(ip netns exec pod sluicectl doctor near)
	diagnosed link '.*subnet manager'
	ip -n pod link set end1 netns $$
	eventually ib_is near DOWN Polling
	address here end1
	eventually ib_is near INIT
}

@test "the settings and the vectors are there in every namespace" {
	use_device
	at pod sh -c "echo 0 >$DEVICE_DIR/sluice/direct"
	holds "$DEVICE_DIR/sluice/direct" 0
	equal "$(at pod cat "$DEVICE_DIR/device/vectors/1/cpu")" "$(<"$DEVICE_DIR/sluice/vectors/1/cpu")"
	[[ ! -e $DEVICE_DIR/sluice/peer ]]
}
