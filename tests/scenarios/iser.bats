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

@test "open-iscsi discovers, logs in, verifies data and logs out, without TCP" {
	local opens

	opens=$(tcp_opens)
	iser_export "$GUEST_ADDR"
	iscsid_start
	matches "$(iser_discover "$GUEST_ADDR")" "$IQN"
	iser_login
	fio_verify "$SCSI_DISK"
	iser_logout
	eventually no_connections
	carried $((2 * VERIFIED_BYTES))
	equal "$(tcp_opens)" "$opens"
}
