#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Stock OpenSM and IPoIB between two guests.
# guest: --pair
# slow-guest: --kernel 6.1 --pair
# slow-guest: --kernel newest --pair

load helpers

setup_file() {
	ipoib_join
	on_peer ipoib_join
	opensm_start mesh0 "$PARTITIONS_4K Child=0x1, ipoib : ALL=full;"
}

teardown_file() {
	opensm_stop
	rdma link del mesh0
	peer rdma link del mesh0
}

setup() {
	eventually reaches 10.1.0.2
}

teardown() {
	stop_server
	not matches "$(dmesg)" 'Budget exhausted'
}

@test "both ports are active, and a 4K group gives an MTU of 4092" {
	ib_is mesh0 ACTIVE
	on_peer ib_is mesh0 ACTIVE
	holds /sys/class/net/ib0/mtu 4092
	reaches 10.1.0.2 -M 'do' -s 4064
	not reaches 10.1.0.2 -M 'do' -s 4065
	matches "$(ethtool -i ib0)" 'driver: ib_ipoib.*bus-info: link[0-9]'
}

@test "TCP carries verified data in datagram mode, over IPv4 and IPv6" {
	tcp_carries 10.1.0.2
	eventually reaches fd00:1::2
	tcp_carries '[fd00:1::2]'
}

listen_to_group() {
	socat -u UDP4-RECV:5002,ip-add-membership=239.1.2.3:ib0,reuseaddr - &>/run/group 3>&- &
	echo $! >/run/group.pid
}

# both_hear WORD
both_hear() {
	socat -u - UDP4-SENDTO:239.1.2.3:5002,ip-multicast-if=10.1.0.1 <<<"$1"
	grep -qx "$1" /run/group && peer grep -qx "$1" /run/group
}

@test "IP multicast reaches both ends, the sender once" {
	listen_to_group
	peer bash -c "$(declare -f listen_to_group); listen_to_group"
	eventually both_hear first
	both_hear once || true
	eventually both_hear last
	equal "$(grep -cx once /run/group) $(peer grep -cx once /run/group)" '1 1'
	kill "$(</run/group.pid)"
	peer kill "$(peer cat /run/group.pid)"
}

@test "a P_Key child interface has its own group, with OpenSM's default MTU of 2044" {
	local place

	for place in here peer; do
		at "$place" ip link add link ib0 name ib0.8001 type ipoib pkey 0x8001
		at "$place" ipoib_up ib0.8001 2
	done
	eventually reaches 10.2.0.2
	holds /sys/class/net/ib0.8001/mtu 2044
	not ib_plug mesh0 10.2.0.2
}

@test "a tunnel over its own IPoIB interface is refused" {
	run ib_plug mesh0 10.1.0.2
	matches "$output" 'Too many levels of symbolic links'
	not rdma link add inner type sluice-ib netdev ib0
	holds /sys/class/infiniband/mesh0/sluice/peer "$PEER_ADDR"
}

@test "rping and NVMe run over the port, addressed through IPoIB" {
	local before

	before=$(statistic mesh0 wire_tx_bytes)
	rping_between peer here 10.1.0.2
	on_peer nvme_load_target
	on_peer nvme_export 10.1.0.2
	nvme_visit 10.1.0.2
	on_peer nvme_stop
	at_least "$(statistic mesh0 wire_tx_bytes)" $((before + 1024 * 1024))
}

@test "TCP carries verified data in connected mode, also in the fragments of a small MTU" {
	ipoib_connect
	eventually reaches 10.1.0.2 -M 'do' -s 65492
	tcp_carries 10.1.0.2
	matches "$(rdma resource show qp link mesh0/1 type RC)" 'state RTS.*ib_ipoib'

	ip link set eth0 mtu 1500
	eventually reaches 10.1.0.2 -M 'do' -s 65492
	ip link set eth0 mtu 9000
}
