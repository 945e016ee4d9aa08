#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Links with lower limits and fewer features, beside the guest's own.

load helpers

PARAMETERS=/sys/module/sluice/parameters
ADDRESS=203.0.113.1
# tests/settings/checks.cpp knows these.
SMALL=(max_rd_atomic=2 max_qp_wr=512 max_cqe=8192 max_sge=3 max_inline=4 max_fast_reg_pages=16
	max_msg_size=70000 max_mtu=512 atomics=0 windows=0 paging=0 xrc=0 dm_size=0 uc=0 cq_resize=0)

setup() {
	use_device
	DEFAULTS=$(parameters)
	ip -batch - <<-END
		link add spare mtu 9000 type veth peer other mtu 9000
		address add $ADDRESS/24 dev spare
		address add 203.0.113.2/24 dev other
		link set spare up
		link set other up
	END
}

teardown() {
	[[ ! ${ISCSID:-} ]] || iser_stop
	target_stop
	ip link delete spare
	restore_parameters
	eventually not test -e /sys/class/infiniband/small -o -e /sys/class/infiniband/large
}

parameters() {
	local file value

	for file in "$PARAMETERS"/*; do
		read -r value <"$file"
		echo "${file##*/}=$value"
	done
}

# set_parameters NAME=VALUE...
set_parameters() {
	local setting

	for setting; do
		echo "${setting#*=}" >"$PARAMETERS/${setting%=*}" || return
	done
}

restore_parameters() {
	# shellcheck disable=SC2086 # one word for each
	set_parameters $DEFAULTS
}

# add_small TYPE [NAME=VALUE]...: the link must keep its values when the parameters change back.
add_small() {
	set_parameters "${SMALL[@]}" "${@:2}"
	rdma link add small type "$1" netdev spare
	restore_parameters
}

# checks FILTER COUNT [VARIABLE=VALUE]...
checks() {
	run env "${@:3}" settings-checks --gtest_brief=1 --gtest_filter="$1"
	equal "$status" 0
	matches "$output" "PASSED.* $2 tests"
}

# small_adapter_serves_nvme: on both links, with commands as large as its MRs allow.
small_adapter_serves_nvme() {
	local direct disk

	nvme_connect "$ADDRESS"
	matches "$(rdma resource show qp type RC)" '^link small/1'
	holds "/sys/block/${NVME_DISK##*/}/queue/max_hw_sectors_kb" 60
	for direct in 1 0; do
		echo "$direct" >/sys/class/infiniband/small/sluice/direct
		head -c 1028K /dev/urandom >/run/written
		dd if=/run/written of="$NVME_DISK" bs=1M oflag=direct status=none
		for disk in "$RAM_DISK" "$NVME_DISK"; do
			dd if="$disk" bs=1028K count=1 iflag=direct status=none | cmp /run/written -
		done
	done
}

@test "a value out of range is refused and changes nothing" {
	local setting

	for setting in max_rd_atomic={0,12,256} max_qp_wr={256,1000,65536} max_sge={1,33,-1,many,} \
		max_cqe={4096,10000,2097152} max_inline={1025,4294967296} max_fast_reg_pages={1,513} \
		max_msg_size={65535,1073741825} max_mtu={128,1500,8192} max_srq=65537 atomics=2; do
		if set_parameters "$setting" 2>/run/refusal; then
			fail "$setting was accepted"
		fi
		read -r </run/refusal
		matches "$REPLY" 'Invalid argument$'
	done
	equal "$(parameters)" "$DEFAULTS"
	matches "$(dmesg)" 'max_qp_wr must be a power of two from 512 to 32768'
}

@test "a small RoCE adapter keeps its limits, and each feature can go alone" {
	checks 'Feature.*' 3
	add_small sluice
	checks 'Small*' 15 GUEST_DEVICE=small "FAR_DEVICE=$GUEST_DEVICE"
}

@test "the smallest InfiniBand adapter comes up, and a small one keeps its limits" {
	modprobe ib_umad
	add_small sluice-ib max_{rd_atomic=1,sge=2,inline=0,fast_reg_pages=2,msg_size=65536,mtu=256,srq=0}
	ib_add large other "$ADDRESS"
	ib_plug small 203.0.113.2
	eventually ib_is small INIT
	matches "$(smpquery -C small -D portinfo 0)" 'NeighborMTU:\.*256.*MtuCap:\.*256'
	rdma link delete small

	add_small sluice-ib
	ib_plug small 203.0.113.2
	activate-ports small large
	not ibportstate -C small -P 1 -D 0 1 mtu 3
	checks 'Small*' 15 GUEST_DEVICE=small FAR_DEVICE=large
}

@test "both NVMe targets move verified data on a small adapter, after the doctor has mended the MTU" {
	add_small sluice
	# shellcheck disable=SC2034 # for mended
	DOCTOR=(sluicectl doctor small)
	mended mtu "spare has MTU 9000, .* max_mtu of 512"
	nvme_load_target
	nvme_export "$ADDRESS"
	small_adapter_serves_nvme
	nvme_stop

	target_start "$ADDRESS"
	small_adapter_serves_nvme
}

@test "iSER fits the least CQ" {
	set_parameters max_cqe=8192
	rdma link add small type sluice netdev spare
	iser_export "$ADDRESS"
	iscsid_start
	iser_record "$ADDRESS"
	iser_login
	matches "$(rdma resource show qp type RC)" '^link small/1'
	fio_verify "$SCSI_DISK"
}
