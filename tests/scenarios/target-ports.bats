#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# nvmet-sluice's ports and devices: addresses, unplugging, and its rival.

load helpers

setup() {
	use_device
}

teardown() {
	target_stop
	[[ ! -d /sys/class/net/spare ]] || ip link delete spare
	if [[ $(</sys/module/sluice/parameters/max_srq) == 0 ]]; then
		echo "$MAX_SRQ" >/sys/module/sluice/parameters/max_srq
		rdma link delete "$GUEST_DEVICE"
	fi
}

serves() {
	equal "$(nvmf-test-host "$1" "$NQN" command)" 'status=0x0 own=ok other=ok admin=0x0'
}

@test "a wildcard IPv6 port tells its address and takes 16 KiB in a capsule" {
	target_start ::
	target_set_port param_inline_data_size 16384
	matches "$(nvme_discover "$GUEST_ADDR6")" "traddr: +$GUEST_ADDR6"
	nvme_connect "$GUEST_ADDR6"
	fio_verify "$NVME_DISK"
	equal "$(GUEST_ADDR=$GUEST_ADDR6 test_host command opcode=1 type=1 length=16384 cdw12=31 \
		size=16448)" 'status=0x0 own=ok other=ok admin=0x0'
}

@test "the listener follows its device away and back, and its address to another device" {
	target_start "$GUEST_ADDR"
	start_steady_host
	rdma link delete "$GUEST_DEVICE"
	holds "$TARGET_STATS" ''
	device_add
	eventually serves "$GUEST_ADDR"

	ip -batch - <<-END
		link add spare type dummy
		link set spare up
		address add 203.0.113.1/24 dev $GUEST_NETDEV
	END
	rdma link add spare0 type "$GUEST_DRIVER" netdev spare
	eventually target_set_port addr_traddr 203.0.113.1
	serves 203.0.113.1
	ip address delete 203.0.113.1/24 dev "$GUEST_NETDEV"
	ip address add 203.0.113.1/24 dev spare
	eventually serves 203.0.113.1
	grep -q '^device=spare0 .* commands=[1-9]' "$TARGET_STATS"
}

@test "a device without SRQs gets receives for each queue" {
	MAX_SRQ=$(</sys/module/sluice/parameters/max_srq)
	echo 0 >/sys/module/sluice/parameters/max_srq
	rdma link delete "$GUEST_DEVICE"
	use_device
	not matches "$(ibv_devinfo -v -d "$GUEST_DEVICE")" $'\tXRC\n'
	target_start "$GUEST_ADDR"
	start_steady_host
	nvme_connect "$GUEST_ADDR"
	fio_verify "$NVME_DISK"
	nvme_disconnect
	abandon_writes
	equal "$(test_host command size=63)" 'status=closed other=ok admin=0x0'
	eventually target_holds 'queues == 3 && srqs == 0 && posted == depth && in_use + spare == 0'
	steady_host_works
}

@test "nvmet-rdma stays the default, and loading both names the conflict" {
	[[ ! -d /sys/module/nvmet_rdma ]] || rmmod nvmet_rdma
	modprobe nvmet
	nvme_export "$GUEST_ADDR"
	[[ -d /sys/module/nvmet_rdma ]]
	not modprobe nvmet-sluice
	matches "$(dmesg)" 'nvmet-sluice conflicts with nvmet-rdma'
	nvme_unexport

	target_start "$GUEST_ADDR"
	not modprobe nvmet-rdma
	matches "$(dmesg)" 'nvmet-rdma conflicts with nvmet-sluice'
	serves "$GUEST_ADDR"
}
