# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# The soak on two InfiniBand ports, node1 and node2, with a fat tree of switches between them.

export LOADS=(verbs paging xrc)
export HARSH=(fail_wr fail_wr port_down fatal cpu_offline cable_pull switch_restart)
export UNPLUGS=(link_del rmmod)
SWITCH=203.0.113.1:4793

start_switches() {
	switch_start --listen "$SWITCH" --allow 203.0.113.0/24 --topology /run/topology >/dev/null
}

add_ports() {
	local number

	for number in 1 2; do
		[[ -d /sys/class/infiniband/node$number ]] || ib_add "node$number" "end$number"
		node_plug "$number" "$SWITCH"
	done
}

fault_cable_pull() {
	pick 2 1 2
	ib_plug "node$PICKED" none && outage && node_plug "$PICKED" "$SWITCH"
}

fault_switch_restart() { switch_stop KILL && outage && start_switches; }

fabric_add() {
	cable here here
	configure here 'link set end1 mtu 9000 up' 'link set end2 mtu 9000 up' \
		'address add 203.0.113.1/24 dev end1' 'address add 203.0.113.2/24 dev end2'
	echo 4194304 | tee /proc/sys/net/core/{r,w}mem_max >/dev/null
	fat_tree 2 2 1 >/run/topology
	start_switches
	add_ports
}

# On the port that meets no injected fault.
fabric_start() {
	opensm_start node2 "$PARTITIONS_4K" --sweep 3
}

fabric_works() {
	nodes_are 2 ACTIVE
}

fabric_explain() {
	iblinkinfo -C node2
	tail -n 20 /run/opensm.log /run/switch.log
}

fabric_replug() {
	opensm_stop
	add_ports
	fabric_start
}

fabric_stop() {
	opensm_stop
	switch_stop
}
