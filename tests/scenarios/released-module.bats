#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Today's module on the wire with the last release's, as while hosts are upgraded in turn.
# slow-guest: none --pair

load helpers

setup() {
	cd "$BATS_TEST_DIRNAME/../.." || return
}

# meet KIND
meet() {
	run scripts/guest --no-build --pair --timeout 900 tests/network/meet-release \
		"$(scripts/last-release module)" "$(scripts/last-release provider)" "$1"
	equal "$status" 0
	matches "$output" "$1 verified"
}

@test "RC, UC and UD messages of sizes around each MTU, both ways, over IPv4 and IPv6" {
	meet messages
}

@test "fio verifies NVMe over Fabrics both ways, also at 1% loss" {
	meet storage
}

@test "the InfiniBand tunnel carries OpenSM, IPoIB in both modes and RC" {
	meet tunnel
}
