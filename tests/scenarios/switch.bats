#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# sluice-switch beside its nodes, at the address of the first. OpenSM sweeps only after a trap.
#
#   spine1   spine2
#     |    X    |
#   leaf1     leaf2
#     |         |
#   node1     node2
#
# guest:
# slow-guest: --kernel debug
# slow-guest: --kernel 6.1
# slow-guest: --kernel newest

load helpers

setup() {
	cable here here
	configure here 'link set end1 up' 'link set end2 up' \
		'address add 203.0.113.1/24 dev end1' 'address add 203.0.113.2/24 dev end2'
	fat_tree 2 2 1 >/run/topology
	switch_start --listen 203.0.113.1:4793 --allow 203.0.113.0/24 --topology /run/topology
	ib_add node1 end1
	ib_add node2 end2
}

teardown() {
	opensm_stop
	switch_stop
	unplug end1
}

@test "OpenSM routes a fat tree, and routes it again when a port is disabled" {
	local leaf spine port

	node_plug 1 203.0.113.1:4793
	holds /sys/class/infiniband/node1/sluice/peer 203.0.113.1:4793
	eventually grep 'port 3 of "leaf1"' /run/switch.log
	opensm_start node1 "$PARTITIONS_4K" --sweep 3600 --timeout 2000
	eventually ib_is node1 ACTIVE
	node_plug 2 203.0.113.1:4793
	eventually ib_is node2 ACTIVE
	eventually fabric_is_active
	pingpong 1 2

	leaf=$(switch_lid leaf1) spine=$(spine_between 1 2)
	port=${spine#spine}
	matches "$(perfquery -C node1 -x "$leaf" "$port")" 'PortXmitData:\.*([0-9]+)'
	at_least "${BASH_REMATCH[1]}" $((10 * 65536 / 4))

	ibportstate -C node1 "$leaf" "$port" disable
	eventually avoids "$spine" 1 2
	eventually avoids "$spine" 2 1
	pingpong 1 2
	matches "$(iblinkinfo -C node1)" 'Down/ *Disabled'
	matches "$(perfquery -C node1 "$leaf" "$port")" 'LinkDownedCounter:\.*1[^0-9]'
}
