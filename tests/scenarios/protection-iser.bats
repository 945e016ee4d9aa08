#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# T10 protection information between stock open-iscsi and LIO.
# slow-guest:
# links: direct roce

load helpers
pi_hooks

teardown() {
	iser_stop
	[[ ! -d /sys/module/ib_iser ]] || eventually rmmod ib_iser
	pi_stop
}

# The host keeps IP checksums in memory, which the device converts to and from the wire's CRCs.
@test "fio verifies I/O with converted guards, and inserted and stripped ones, and a bad bit is caught" {
	pi_scsi_disk dif=0
	[[ ! -d /sys/module/ib_iser ]] || rmmod ib_iser
	modprobe ib_iser pi_enable=1
	RAM_DISK=$PI_DISK iser_export "$GUEST_ADDR"
	echo 1 >"$ISCSI_GROUP/attrib/t10_pi"
	iscsid_start
	iser_record "$GUEST_ADDR"
	iser_login
	pi_format_is "$SCSI_DISK" T10-DIF-TYPE1-IP
	pi_verify "$SCSI_DISK"
	pi_rot_is_caught "$SCSI_DISK"
	pi_verify_offloaded "$SCSI_DISK"
}
