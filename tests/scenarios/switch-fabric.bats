#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Sixteen nodes, each in its namespace, on four leaves under two spines. The tunnels cross a bridge,
# and the last node's has an MTU of 1500.
# slow-guest:

load helpers

NODES=16
SWITCH=203.0.113.254

setup_file() {
	local node

	modprobe -a ib_umad ib_ipoib
	# With less, a node's storage traffic crowds out its answers to the diagnostics.
	sysctl net.core.{r,w}mem_max >/run/limits.conf
	sysctl -w net.core.{r,w}mem_max=4194304
	configure here 'link add tunnels mtu 9000 up type bridge' "address add $SWITCH/24 dev tunnels" \
		'address add 2001:db8:1::254/64 dev tunnels nodad' \
		"route add "{203.0.113.,2001:db8:1::}"$NODES dev tunnels mtu lock 1500"
	for ((node = 1; node <= NODES; node++)); do
		configure here "netns add node$node" \
			"link add to$node mtu 9000 master tunnels up type veth peer end mtu 9000 netns node$node"
		configure "node$node" 'link set lo up' "link set end mtu $((node == NODES ? 1500 : 9000)) up" \
			"address add 203.0.113.$node/24 dev end" "address add 2001:db8:1::$node/64 dev end nodad"
		ip netns exec "node$node" rdma link add "node$node" type sluice-ib netdev end
	done
	fat_tree 2 4 4 >/run/topology
}

teardown_file() {
	sysctl -p /run/limits.conf
	unplug tunnels
}

# plug_all ADDRESS
plug_all() {
	local node

	for ((node = 1; node <= NODES; node++)); do
		node_plug "$node" "$1"
	done
}

setup() {
	plug_all "$SWITCH"
}

teardown() {
	[[ ! -e /run/fio.pid ]] || kill "$(</run/fio.pid)" || true
	rm -f /run/fio.pid
	nvme_disconnect
	nvme_unexport
	opensm_stop
	[[ ! -e /run/master.pid ]] || mv /run/master.pid /run/opensm.pid
	opensm_stop
	switch_stop
	eventually nodes_are "$NODES" DOWN Polling
}

all_plugged_in() {
	equal "$(grep -c 'is at port' /run/switch.log)" "$NODES"
}

# switches_start [TOPOLOGY]
switches_start() {
	switch_start --listen "$SWITCH" --allow 203.0.113.0/24 --topology "${1:-/run/topology}"
	eventually all_plugged_in
}

all_active() {
	DEADLINE=120 eventually nodes_are "$NODES" ACTIVE
	eventually fabric_is_active
}

# fabric_start PARTITIONS [OPENSM_OPTION]...
fabric_start() {
	switches_start
	rm -f /run/opensm.log
	opensm_start node1 "$1" --sweep 5 --timeout 2000 -d2 "${@:2}"
	all_active
}

# routes_with ENGINE
routes_with() {
	fabric_start "$PARTITIONS_4K" --routing_engine "$1,no_fallback"
	grep "$1 tables configured on all switches" /run/opensm.log
	pingpong 2 3
	pingpong 5 "$NODES"
}

@test "minhop routes it" {
	routes_with minhop
}

@test "updn routes it" {
	routes_with updn
}

@test "ftree routes it" {
	routes_with ftree
}

@test "without a topology it is one switch of 36 ports, here over IPv6 and at another port" {
	local address='[2001:db8:1::254]:4793'

	switch_start --listen "$address" --allow 2001:db8:1::/64
	plug_all "$address"
	holds /sys/class/infiniband/node1/sluice/peer "$address"
	eventually all_plugged_in
	opensm_start node1 "$PARTITIONS_4K" --sweep 5 --timeout 2000
	all_active
	matches "$(ibswitches -C node1)" '^Switch.* ports 36 "sluice-switch"[^"]*$'
	pingpong 2 "$NODES"

	# A node's packets for itself still go to its own port.
	echo 0 >/sys/class/infiniband/node3/sluice/direct
	pingpong 3 3
	echo 1 >/sys/class/infiniband/node3/sluice/direct
}

@test "the stock diagnostics work on the switches" {
	local leaf

	fabric_start "$PARTITIONS_4K"
	leaf=$(switch_lid leaf4)
	equal "$(ibswitches -C node1 | grep -c 'ports [46] "\(spine\|leaf\)')" 6
	equal "$(iblinkinfo -C node1 --switches-only | grep -c 'Active/ *LinkUp')" 32
	matches "$(ibroute -C node1 "$leaf")" "006 : .*'node16'.*22 valid lids"
	matches "$(ibtracert -C node1 "$(node_lid 2)" "$(node_lid 16)")" 'leaf1.*spine.*leaf4.*node16'
	# A route that goes by LID as far as the leaf, and is directed from there.
	matches "$(smpquery -C node1 -c nodedesc "$leaf" 0,2)" spine2

	ibqueryerrors -C node1 --switch --clear-errors || true
	matches "$(ibqueryerrors -C node1 --switch)" '6 nodes checked, 0 bad nodes found'
	not smpquery -C node1 nodeinfo 999
	matches "$(ibqueryerrors -C node1 --switch)" 'leaf1.*port 3: \[PortRcvSwitchRelayErrors == [1-9]'

	ibportstate -C node1 "$leaf" 6 disable
	eventually ib_is node16 DOWN Polling
	ibportstate -C node1 "$leaf" 6 enable
	eventually ib_is node16 ACTIVE
}

# Its records come in the order of the nodes' answers. This sorts them, each on one line.
records() {
	awk -v RS= '/guid=/ { gsub(/\n/, " "); print }' "$1" | sort
}

@test "ibnetdiscover's output, loaded again, gives the same fabric" {
	fabric_start "$PARTITIONS_4K"
	ibnetdiscover -C node1 >/run/found
	equal "$(records /run/found | wc -l)" 22
	opensm_stop
	switch_stop

	# Only their GUIDs can lead the nodes back to their ports.
	sed 's/"node[0-9]*"/"other"/' /run/found >/run/renamed
	switches_start /run/renamed
	opensm_start node1 "$PARTITIONS_4K" --sweep 5 --timeout 2000
	all_active
	ibnetdiscover -C node1 >/run/again
	equal "$(records /run/again)" "$(records /run/found)"
}

@test "OpenSM sets the switches to enforce its partitions, and its M_Key" {
	local leaf node

	echo 'm_key 0x1234' >/run/opensm.conf
	fabric_start "$PARTITIONS_4K Blue=0x5 : ALL=limited;" --config /run/opensm.conf
	leaf=$(switch_lid leaf4)
	matches "$(smpquery -C node1 pkeys "$leaf" 6)" '0xffff 0x0005'
	matches "$(smpquery -C node1 portinfo "$leaf" 6)" 'PartEnforceInb:\.*1.*PartEnforceOutb:\.*1'
	pingpong 2 "$NODES"

	not ibportstate -C node1 "$leaf" 6 disable
	ib_is node16 ACTIVE
	ibportstate -C node1 --m_key 0x1234 "$leaf" 6 disable
	eventually ib_is node16 DOWN Polling

	# The nodes outlive this test, and must lose the key.
	opensm_stop
	for ((node = 1; node <= NODES; node++)); do
		ibportstate -C "node$node" --m_key 0x1234 -D 0 1 mkey 0
	done
}

# ipoib_of NUMBER: the name of its interface, while that is in this namespace.
ipoib_of() {
	local interfaces=("/sys/class/infiniband/node$1/device/net/"*)

	echo "${interfaces[0]##*/}"
}

# pings_all: from this namespace.
pings_all() {
	local node

	for ((node = 1; node <= NODES; node++)); do
		eventually reaches "10.1.0.$node" -s 4000 || return
	done
}

@test "all pairs ping over IPoIB" {
	local node

	fabric_start "$PARTITIONS_4K"
	for ((node = 1; node <= NODES; node++)); do
		ip link set "$(ipoib_of "$node")" netns "node$node" name "ipoib$node"
		configure "node$node" "link set ipoib$node up" "address add 10.1.0.$node/24 dev ipoib$node"
	done
	for ((node = 1; node <= NODES; node++)); do
		ip netns exec "node$node" bash -ec ". $HELPERS.bash; NODES=$NODES; $(declare -f pings_all); pings_all"
	done
	matches "$(ibroute -C node1 -M "$(switch_lid leaf2)" 0xc000 0xc000)" '0xc000( +x){5}'
	for ((node = 1; node <= NODES; node++)); do
		ip -n "node$node" link set "ipoib$node" netns $$
	done
}

sectors_read() {
	local fields

	read -ra fields <"/sys/block/${NVME_DISK##*/}/stat"
	echo "${fields[2]}"
}

# has_read SECTORS
has_read() {
	at_least "$(sectors_read)" "$1"
}

# fio reads only to verify, and ends at its first error.
traffic_goes_on() {
	DEADLINE=180 eventually has_read $(($(sectors_read) + 16384))
	kill -0 "$(</run/fio.pid)"
}

rc_qps() {
	rdma resource show qp link node2/1 type RC | grep -o 'lqpn [0-9]*'
}

is_master() {
	matches "$(sminfo -C node2)" "sm lid $(node_lid "$1") .*SMINFO_MASTER"
}

@test "NVMe over Fabrics survives the loss of a spine, a restart of the switches and a handover" {
	local node interface spine lid leaf qps

	printf '%s\n' 'sminfo_polling_timeout 3000' 'polling_retry_number 3' >/run/opensm.conf
	fabric_start "$PARTITIONS_4K" --priority 2
	# The kernel's NVMe knows only this namespace, so both addresses are here.
	for node in 2 "$NODES"; do
		interface=$(ipoib_of "$node")
		echo 1 | tee "/proc/sys/net/ipv4/conf/$interface/"{accept_local,arp_ignore}
		configure here "link set $interface up" "address add 10.2.0.$node/24 dev $interface"
	done
	nvme_load_target
	nvme_export "10.2.0.$NODES"
	eventually nvme_connect "10.2.0.$NODES" --host-traddr 10.2.0.2 --queue-size=32 --reconnect-delay=2 \
		--keep-alive-tmo=30
	fio --name=endless --filename="$NVME_DISK" --direct=1 --ioengine=libaio --iodepth=8 --rw=randwrite \
		--bsrange=4k-256k --size=2m --loops=1000000 --verify=xxhash --verify_fatal=1 \
		--verify_state_save=0 --thread --eta=never 3>&- &
	echo $! >/run/fio.pid
	traffic_goes_on

	qps=$(rc_qps) spine=$(spine_between 2 "$NODES")
	for leaf in 4 3 2 1; do
		lid=$(switch_lid "leaf$leaf")
		# The answer may take the way that the request has just cut.
		ibportstate -C node1 "$lid" "${spine#spine}" disable || true
		eventually smpquery -C node1 nodeinfo "$lid"
		# The next cut must not take the packets of the sweep that rescues the traffic.
		eventually avoids "$spine" 2 "$NODES"
		eventually avoids "$spine" "$NODES" 2
	done
	not switch_lid "$spine"
	traffic_goes_on
	equal "$(rc_qps)" "$qps"

	switch_stop KILL
	switches_start
	all_active
	traffic_goes_on

	mv /run/opensm.pid /run/master.pid
	opensm_start node9 "$PARTITIONS_4K" --sweep 5 --timeout 2000 --config /run/opensm.conf \
		--log_file /run/standby.log
	eventually grep 'Entering STANDBY' /run/opensm.out
	eventually is_master 1
	kill -KILL "$(</run/master.pid)"
	DEADLINE=120 eventually is_master 9
	all_active
	traffic_goes_on
}
