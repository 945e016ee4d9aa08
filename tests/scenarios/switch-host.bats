#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# What can be asked of sluice-switch without a node.
# guest: none

load helpers

setup() {
	cd "$BATS_TEST_DIRNAME/../.." || return
}

# refuses STATUS MESSAGE ARGUMENT...
refuses() {
	run timeout 60 build/bin/sluice-switch "${@:3}"
	equal "$status" "$1"
	matches "$output" "^sluice-switch: $2"
}

@test "the unit tests pass" {
	timeout 300 build/bin/switch-unit --gtest_brief=1
}

@test "it does not start without an address and a network, or with a faulty file" {
	local file=$BATS_TEST_TMPDIR/fabric valid=(--listen 127.0.0.1 --allow 127.0.0.1)

	refuses 2 'give an address' --allow 127.0.0.1
	refuses 2 'say who may plug in' --listen 127.0.0.1
	refuses 2 '"0.0.0.0" is not a unicast address' --listen 0.0.0.0
	refuses 2 '"127.0.0.1/33" does not end in a length' --allow 127.0.0.1/33
	refuses 2 'give --listen only once' "${valid[@]}" --listen ::1
	refuses 1 "$file: No such file" "${valid[@]}" --topology "$file"
	refuses 1 "$BATS_TEST_TMPDIR: Is a directory" "${valid[@]}" --topology "$BATS_TEST_TMPDIR"
	refuses 1 '/dev/zero: it is larger than 16 MiB' "${valid[@]}" --topology /dev/zero
	printf '%s\n' 'Switch 4 "a"' '[1] "b"[1]' >"$file"
	refuses 1 "$file:2: \"b\" is not defined" "${valid[@]}" --topology "$file"
}
