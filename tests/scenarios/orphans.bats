# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# An iSCSI session outlives its adapter, and the module too.
# slow-guest: --kernel debug

load helpers

setup() {
	use_device
	iser_export 0.0.0.0
	iscsid_start
	iser_record "$GUEST_ADDR"
	iser_login
}

teardown() {
	use_device
	iser_stop
}

@test "a session can be logged out after rmmod, and then nothing is left in sysfs" {
	rmmod sluice
	matches "$(iscsiadm -m session)" "$IQN"
	iser_logout
	eventually test ! -e "$SCSI_DISK"

	modprobe sluice
	rmmod sluice
	not test -e /sys/devices/sluice
}
