#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Devices in network namespaces, and the UDP port that each namespace has.

load helpers

teardown() {
	[[ ! -d /sys/module/rdma_rxe ]] || rmmod rdma_rxe
	unplug
	eventually rdma system set netns shared
}

# two_namespaces MODE
two_namespaces() {
	# The mode changes only while there is no other namespace, and they die slowly.
	eventually rdma system set netns "$1"
	cable left right
	plug left end1 1
	plug right end2 2
}

rping_as_nobody() {
	local folder=$BATS_TEST_DIRNAME
	local rping=(prlimit --memlock=$((8 << 20)) setpriv --reuid=65534 --regid=65534 --clear-groups
		rping -V -C 3 -S 10000 -p 7174 -a 203.0.113.1)

	# What udev and an installed provider would allow.
	chmod 666 /dev/infiniband/*
	while folder=${folder%/*} && [[ $folder ]]; do
		chmod o+x "$folder"
	done
	serve_at left "${rping[@]}" -s
	at left eventually cm_listens 7174
	call_from right "${rping[@]}" -c
	at_least "$(at left statistic dev1 wire_rx_bytes)" 30000
	equal "$(at left statistic dev1 direct_bytes)" 0
}

is_busy() {
	at_least "$(at left statistic dev1 wire_rx_bytes)" 500000
}

# A namespace lives while a process is in it, so its own end is killed first.
delete_right_under_traffic() {
	local client

	serve_at left rping -s -S 60000 -p 7174 -a 203.0.113.1
	at left eventually cm_listens 7174
	ip netns exec right timeout 120 rping -c -S 60000 -p 7174 -a 203.0.113.1 3>&- &
	client=$!
	eventually is_busy
	ip netns del right
	kill "$client"
	wait "$client" || true
	eventually sluice_devices_at_most 1
}

# port_has_sockets PLACE COUNT
port_has_sockets() {
	equal "$(at "$1" cat /proc/net/udp /proc/net/udp6 | grep -c ':12B7 ')" "$2"
}

@test "shared mode: an unprivileged user connects two namespaces, and one dies under traffic" {
	two_namespaces shared
	rping_as_nobody
	delete_right_under_traffic
}

@test "exclusive mode: each namespace sees only its own device, and the same holds" {
	two_namespaces exclusive
	equal "$(at left ls /sys/class/infiniband)" dev1
	equal "$(at right ls /sys/class/infiniband)" dev2
	[[ ! -e /sys/class/infiniband/dev1 ]]
	rping_as_nobody
	delete_right_under_traffic
}

@test "a namespace's first link binds the UDP port, and its last releases it" {
	ip netns add left
	configure left "link add end1 type dummy" "link add end2 type dummy"
	port_has_sockets left 0
	plug left end1 1
	plug left end2 2
	rdma link del dev1
	port_has_sockets left 2
	rdma link del dev2
	eventually port_has_sockets left 0
}

@test "a link fails while rxe holds the port, and the log says so" {
	[[ ! -d $DEVICE_DIR ]] || rdma link del "$GUEST_DEVICE"
	eventually port_has_sockets here 0
	modprobe rdma_rxe
	run device_add
	matches "$output" 'Address already in use'
	matches "$(dmesg | tail -n 5)" 'port 4791 is taken, most likely by rxe'
	rmmod rdma_rxe
	device_add
}
