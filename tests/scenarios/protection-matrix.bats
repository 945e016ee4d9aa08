#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Both NVMe targets on both kinds of disk, with and without T10 protection information.
# slow-guest: --qemu=-drive --qemu=if=none,id=pi,format=raw,snapshot=on,file.driver=null-co,file.read-zeroes=on,file.size=16M --qemu=-device --qemu=nvme,serial=pi --qemu=-device --qemu=nvme-ns,drive=pi,ms=8,pi=1
# links: direct roce

load helpers
pi_hooks

find_qemu_disk() {
	local disks=(/sys/bus/pci/drivers/nvme/*/nvme/nvme*/nvme*n1)

	PI_DISK=/dev/${disks[0]##*/}
	[[ -b $PI_DISK ]]
}

qemu_disk() {
	modprobe nvme
	eventually find_qemu_disk
}

# with_and_without stock|sluice
with_and_without() {
	pi_connect "$1"
	pi_verify "$NVME_DISK"
	nvme_stop
	nvme_export "$GUEST_ADDR" "$PI_DISK"
	nvme_connect "$GUEST_ADDR"
	pi_format_is "$NVME_DISK" none
	pi_verify "$NVME_DISK"
}

# status_of OPTION...: the target's own answer to a command for block 9, from a host without offload.
status_of() {
	local answer

	answer=$(test_host command cdw10=9 "$@")
	echo "${answer%% *}"
}

@test "nvmet-rdma exports scsi_debug" {
	pi_scsi_disk
	with_and_without stock
}

@test "nvmet-sluice exports scsi_debug" {
	pi_scsi_disk
	with_and_without sluice
}

@test "nvmet-rdma exports QEMU's NVMe disk" {
	qemu_disk
	with_and_without stock
}

@test "nvmet-sluice exports QEMU's NVMe disk" {
	qemu_disk
	with_and_without sluice
}

@test "type 3 with blocks of 4096 bytes is passed through, and inserted and stripped" {
	pi_scsi_disk dif=3 sector_size=4096
	pi_connect sluice 3
	pi_verify "$NVME_DISK"
	pi_verify_offloaded "$NVME_DISK"
}

@test "with nvmet-rdma the host inserts and strips, and faults are caught" {
	pi_scsi_disk dif=0
	pi_connect stock
	pi_faults_are_caught
	pi_verify_offloaded "$NVME_DISK"
}

# nvme-rdma never leaves PRACT to the target, and replaces its status with its own finding.
@test "nvmet-sluice inserts and strips for PRACT, and names the field that is wrong" {
	local pract=$((1 << 29)) guard=$((1 << 28)) app=$((1 << 27)) ref=$((1 << 26))
	local tags=(cdw14=9 cdw15=0xffff0042)

	pi_scsi_disk
	pi_load_target sluice
	pi_export "$GUEST_ADDR" "$PI_DISK"
	matches "$(status_of opcode=1 length=512 cdw12=$pract "${tags[@]}")" '=0x0$'
	matches "$(status_of opcode=2 length=512 cdw12=$((pract | guard | app | ref)) "${tags[@]}")" '=0x0$'
	matches "$(status_of opcode=2 length=512 cdw12=$((pract | app)) cdw15=0xffff0043)" '283$'
	matches "$(status_of opcode=2 length=520 cdw12=$ref cdw14=8)" '284$'
	matches "$(status_of opcode=1 length=520 cdw12=$guard)" '282$'
}
