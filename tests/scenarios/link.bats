#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Making and removing devices, and how a port follows its interface.
# guest:
# slow-guest: --kernel 6.1
# slow-guest: --kernel newest

load helpers

# Most tests use a device of their own, so that none disturbs the guest's.
setup() {
	use_device
	ip link add test0 up type dummy
	rdma link add extra0 type sluice netdev test0
	EXTRA=/sys/class/infiniband/extra0
}

teardown() {
	[[ ! -e /sys/class/net/test0 ]] || ip link del test0
	eventually test ! -e "$EXTRA"
}

on_extra() {
	PORT_DIR=$EXTRA/ports/1 "$@"
}

active_mtu_is() {
	matches "$(ibv_devinfo -d extra0)" "active_mtu:[[:space:]]+$1 "
}

@test "ibv_devinfo and rdma describe an active RoCEv2 port" {
	local info

	info=$(ibv_devinfo -v -d sluice0)
	matches "$info" 'state:[[:space:]]+PORT_ACTIVE'
	matches "$info" 'link_layer:[[:space:]]+Ethernet'
	matches "$info" "GID\\[  1\\]:[[:space:]]+::ffff:$GUEST_ADDR, RoCE v2"
	matches "$info" "num_comp_vectors:[[:space:]]+$(nproc)"
	matches "$(rdma link show sluice0/1)" 'state ACTIVE physical_state LINK_UP netdev eth0'
	matches "$(rdma statistic show link sluice0/1)" 'direct_bytes [0-9]+ .*wire_tx_bytes [0-9]+'
}

@test "the port follows the interface's state and carrier" {
	eventually on_extra port_is ACTIVE
	ip link set test0 down
	eventually on_extra port_is DOWN
	ip link set test0 up
	eventually on_extra port_is ACTIVE
	ip link set test0 carrier off
	eventually on_extra port_is DOWN
	ip link set test0 carrier on
	eventually on_extra port_is ACTIVE
}

@test "the port follows the interface's MTU and addresses" {
	local gids=(0000:0000:0000:0000:0000:ffff:cb00:7101 2001:0db8:0001:0000:0000:0000:0000:0001) gid

	active_mtu_is 1024
	ip link set test0 mtu 9000
	eventually active_mtu_is 4096
	ip address add 203.0.113.1/24 dev test0
	ip address add 2001:db8:1::1/64 dev test0
	for gid in "${gids[@]}"; do
		eventually on_extra has_gid "$gid"
	done
	ip address flush dev test0
	for gid in "${gids[@]}"; do
		eventually not on_extra has_gid "$gid"
	done
}

@test "a name or an interface serves one device, until rdma link del frees it" {
	not rdma link add extra1 type sluice netdev test0
	rdma link del extra0
	[[ ! -e $EXTRA ]]
	not rdma link add sluice0 type sluice netdev test0
	rdma link add extra0 type sluice netdev test0
	eventually on_extra port_is ACTIVE
}

# The core queries a port until its device has gone, and the answer comes from the interface.
@test "an interface outlives its devices" {
	rdma link del extra0
	# It makes a device take longer to go than an interface does.
	modprobe ib_ipoib
	for type in sluice sluice-ib; do
		rdma link add extra0 type "$type" netdev test0
		run sh -c "ip link del test0 && test ! -e $EXTRA"
		equal "$status" 0
		ip link add test0 up type dummy
	done
	rmmod ib_ipoib
}

@test "the switch takes effect at once, and refuses what is not 0 or 1" {
	use_link roce
	not bash -c "echo maybe >$DEVICE_DIR/sluice/direct"
	holds "$DEVICE_DIR/sluice/direct" 0
	rping_both_ends "$GUEST_ADDR" -C 2 -S 1000
	eventually no_connections
	carried 4000 roce
	use_link direct
	rping_both_ends "$GUEST_ADDR" -C 2 -S 1000
	carried 4000 direct
}

@test "rmmod removes the devices, and the module parameter sets the next one's link" {
	rmmod sluice
	[[ ! -e $EXTRA && ! -e $DEVICE_DIR ]]
	modprobe sluice direct=0
	device_add
	holds "$DEVICE_DIR/sluice/direct" 0
	rmmod sluice
	device_add
	holds "$DEVICE_DIR/sluice/direct" 1
}
