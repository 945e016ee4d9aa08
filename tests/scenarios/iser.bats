#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Stock open-iscsi against LIO.
# links: direct roce
# guest:
# slow-guest: --kernel debug
# slow-guest: --strict
# slow-guest: --kernel 6.1
# slow-guest: --kernel newest

load helpers

setup() {
	use_device
}

teardown() {
	iser_stop
}

# iscsiadm misses an answer that arrives before its own request has returned. So the target's
# threads get the CPU on which iscsiadm outranks them.
discover() {
	local allowed=/sys/kernel/config/target/iscsi/cpus_allowed_list before

	before=$(<"$allowed")
	echo 0 >"$allowed"
	taskset -c 0 chrt -f 1 iscsiadm -m discovery -t sendtargets -p "$GUEST_ADDR:3260" -I iser
	echo "$before" >"$allowed"
}

@test "open-iscsi discovers, logs in, verifies data and logs out, without TCP" {
	local opens

	opens=$(tcp_opens)
	iser_export "$GUEST_ADDR"
	iscsid_start
	matches "$(discover)" "$IQN"
	iser_login
	fio_verify "$SCSI_DISK"
	iser_logout
	eventually no_connections
	carried $((2 * VERIFIED_BYTES))
	equal "$(tcp_opens)" "$opens"
}
