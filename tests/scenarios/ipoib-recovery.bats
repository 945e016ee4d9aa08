#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# An InfiniBand fabric of two guests loses its manager, its cable and its ports, under traffic.
# slow-guest: --kernel debug --pair

load helpers

export DEADLINE=180

setup_file() {
	ipoib_join
	on_peer ipoib_join
	opensm_start mesh0 "$PARTITIONS_2K"
}

teardown_file() {
	opensm_stop
}

setup() {
	eventually reaches 10.1.0.2
	ping -q -i 0.05 -s 8000 10.1.0.2 &>/dev/null 3>&- &
	load=$!
}

teardown() {
	kill "$load"
	stop_server
}

works() {
	eventually reaches 10.1.0.2
	eventually rping_between peer here 10.1.0.2
}

@test "with OpenSM's default group the MTU is 2044" {
	holds /sys/class/net/ib0/mtu 2044
}

has_lid_other_than() {
	not equal "$(ib_read mesh0 lid)" "$1"
}

@test "OpenSM restarts, and gives out new LIDs" {
	local before

	before=$(ib_read mesh0 lid)
	opensm_stop
	opensm_start mesh0 "$PARTITIONS_2K" --reassign_lids --lmc 2
	eventually has_lid_other_than "$before"
	works
}

@test "the cable is pulled, and then cut without a word" {
	on_peer ib_plug mesh0 none
	eventually ib_is mesh0 DOWN Polling
	eventually holds /sys/class/net/ib0/carrier 0
	on_peer ib_plug mesh0 "$GUEST_ADDR"
	works

	peer ip link set eth0 down
	eventually ib_is mesh0 DOWN Polling
	peer ip link set eth0 up
	works
}

has_dropped_more_than() {
	at_least "$(ib_read mesh0 hw_counters/tx_drops)" $(($1 + 1))
}

@test "an IPv6 route that comes to lead over the port's own IPoIB interface is not taken" {
	local drops

	peer ip address replace "$PEER_ADDR6/64" dev eth0
	ib_plug mesh0 "$PEER_ADDR6"
	on_peer ib_plug mesh0 "$GUEST_ADDR6"
	works
	drops=$(ib_read mesh0 hw_counters/tx_drops)
	ip route add "$PEER_ADDR6/128" via fd00:1::2 dev ib0
	eventually has_dropped_more_than "$drops"
	not matches "$(dmesg)" 'Dead loop'
	ip route del "$PEER_ADDR6/128"

	ib_plug mesh0 "$PEER_ADDR"
	on_peer ib_plug mesh0 "$GUEST_ADDR"
	works
}

@test "a link is removed under TCP in connected mode and NVMe, and a new one works" {
	ipoib_connect
	works
	on_peer nvme_load_target
	on_peer nvme_export 10.1.0.2
	nvme_connect 10.1.0.2 --queue-size=16 --nr-io-queues=1 --keep-alive-tmo=60
	dd if="$NVME_DISK" of=/dev/null bs=4k iflag=direct &>/dev/null 3>&- &
	serve_at peer socat -u TCP-LISTEN:5003 /dev/null
	on_peer eventually tcp_listens 5003
	timeout 60 socat -u /dev/zero TCP:10.1.0.2:5003 &>/dev/null 3>&- &

	eventually has_sent $(($(statistic mesh0 wire_tx_bytes) + 500000))
	peer rdma link del mesh0
	eventually ib_is mesh0 DOWN Polling
	rdma link del mesh0
	opensm_stop
	on_peer nvme_unexport

	ipoib_join
	on_peer ipoib_join
	opensm_start mesh0 "$PARTITIONS_2K"
	works
}

# has_sent BYTES
has_sent() {
	at_least "$(statistic mesh0 wire_tx_bytes)" "$1"
}

@test "the module is unloaded with the port active" {
	rmmod sluice
	not test -e /sys/class/net/ib0
}
