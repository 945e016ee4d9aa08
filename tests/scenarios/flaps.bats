#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# An NVMe host whose interface changes under it. The target is in another guest.
# slow-guest: --pair --cpus 1

load helpers

TARGET=203.0.113.2

# The interface is a macvlan, as its carrier can be switched.
setup_file() {
	[[ ! -d $DEVICE_DIR ]] || rdma link del "$GUEST_DEVICE"
	ip link add flap0 link eth0 type macvlan
	plug here flap0 1
	peer ip address add "$TARGET/24" dev eth0
	on_peer nvme_load_target
	on_peer nvme_export "$TARGET"
	nvme_connect "$TARGET" --queue-size=32 --reconnect-delay=1
	export NVME_DISK
}

teardown_file() {
	nvme_disconnect
	on_peer nvme_stop
	peer ip address del "$TARGET/24" dev eth0
	unplug flap0 flap1
}

teardown() {
	stop_server
}

controller_is() {
	matches "$(cat /sys/class/nvme-fabrics/ctl/nvme*/state)" "$1"
}

reconnections() {
	dmesg | grep -c 'Successfully reconnected' || true
}

# outage BREAK MEND...: commands for ip.
outage() {
	configure here "$1"
	eventually controller_is connecting
	configure here "${@:2}"
	recovers
}

recovers() {
	eventually controller_is live
	fio_verify "$NVME_DISK" --io_size=1m
	rping_between peer here "$TARGET"
}

@test "the carrier is lost and returns" {
	outage "link set flap0 protodown on" "link set flap0 protodown off"
}

@test "the interface goes down and up" {
	outage "link set flap0 down" "link set flap0 up"
}

@test "the address changes" {
	outage "address del 203.0.113.1/24 dev flap0" "address add 203.0.113.3/24 dev flap0"
	rping_between here peer 203.0.113.3
}

@test "the MTU falls below the connection's" {
	local before

	before=$(reconnections)
	ip link set flap0 mtu 1500
	recovers
	at_least "$(reconnections)" $((before + 1))
}

@test "the name changes" {
	configure here "link set flap0 down" "link set flap0 name flap1" "link set flap1 up"
	matches "$(rdma link show dev1/1)" 'netdev flap1'
	equal "$(ls /sys/class/infiniband/dev1/device/net)" flap1
	recovers
}
