#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Devices on interfaces of each kind.
# slow-guest:

load helpers

teardown() {
	unplug upper end1 spare
}

# Each end serves once, over one of the two protocols.
reach_each_other() {
	eventually is_active dev1
	eventually is_active dev2
	rping_between here far 203.0.113.1
	rping_between far here 2001:db8:1::2
	at_least "$(statistic dev1 wire_tx_bytes)" 60000
}

@test "a VLAN, with one device on it and one on its parent" {
	cable here far
	configure here "link set end1 up" "link add upper link end1 type vlan id 7"
	configure far "link set end2 up" "link add upper link end2 type vlan id 7"
	plug here upper 1 end1
	configure far "address add 198.51.100.9/24 dev end2"
	plug far upper 2
	reach_each_other
	PORT_DIR=/sys/class/infiniband/dev2/ports/1 not has_gid 0000:0000:0000:0000:0000:ffff:c633:6409
}

@test "a bridge and a macvlan" {
	cable here far
	configure here "link add upper type bridge" "link set end1 master upper up"
	configure far "link set end2 up" "link add upper link end2 type macvlan"
	plug here upper 1
	plug far upper 2
	reach_each_other
}

@test "a bond, after its active member has failed" {
	cable here far
	configure here "link add upper type bond mode active-backup miimon 10" \
		"link add spare type dummy" "link set spare master upper" "link set end1 master upper"
	plug here upper 1
	plug far end2 2
	eventually holds /sys/class/net/upper/bonding/active_slave spare
	ip link set spare carrier off
	eventually holds /sys/class/net/upper/bonding/active_slave end1
	reach_each_other
}

@test "link-local IPv6 addresses" {
	cable here far
	configure here "address add fe80::1/64 dev end1 nodad"
	configure far "address add fe80::2/64 dev end2 nodad"
	plug here end1 1
	plug far end2 2
	serve_at here rping -s -V -C 3 -S 10000 -p 7174 -a fe80::1%end1
	eventually cm_listens 7174
	call_from far rping -c -V -C 3 -S 10000 -p 7174 -a fe80::1%end2
	at_least "$(statistic dev1 wire_tx_bytes)" 30000
}

# gid_index DEVICE GID
gid_index() {
	local file

	file=$(grep -slx "$2" "/sys/class/infiniband/$1"/ports/1/gids/?)
	echo "${file##*/}"
}

@test "lo carries verbs, on both links" {
	local index

	ip netns add far
	configure far "link set lo up"
	at far rdma link add dev1 type sluice netdev lo
	index=$(gid_index dev1 0000:0000:0000:0000:0000:ffff:7f00:0001)
	between far far 127.0.0.1 ibv_rc_pingpong -d dev1 -g "$index" -n 5 -c -e
	echo 0 >/sys/class/infiniband/dev1/sluice/direct
	between far far 127.0.0.1 ibv_rc_pingpong -d dev1 -g "$index" -n 5 -c -e
	at_least "$(statistic dev1 direct_bytes)" 40960
	at_least "$(statistic dev1 wire_rx_bytes)" 40960
}

@test "two devices of one host reach each other with no sysctl, on both links" {
	local device

	cable here here
	plug here end1 1
	plug here end2 2
	rping_between here here 203.0.113.1 -I 203.0.113.2
	echo 0 >/sys/class/infiniband/dev1/sluice/direct
	rping_between here here 203.0.113.1 -I 203.0.113.2
	for device in dev1 dev2; do
		at_least "$(statistic "$device" direct_bytes)" 30000
		at_least "$(statistic "$device" wire_rx_bytes)" 30000
	done
}
