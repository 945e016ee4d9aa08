#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# What scripts/guest asks of QEMU. A stand-in takes its place, and refuses as it does without KVM.
# guest: none

load helpers

setup() {
	cat >"$BATS_TEST_TMPDIR/qemu-system-x86_64" <<-'END'
		#!/bin/sh
		echo "$@" >"${0%/*}/arguments"
		echo 'Could not access KVM kernel module: Permission denied' >&2
		exit 1
	END
	chmod +x "$BATS_TEST_TMPDIR/qemu-system-x86_64"
}

guest() {
	PATH=$BATS_TEST_TMPDIR:$PATH "$BATS_TEST_DIRNAME/../../scripts/guest" --bare "$@"
}

@test "a guest is emulated by default" {
	run guest true
	matches "$(<"$BATS_TEST_TMPDIR/arguments")" ' -accel tcg '
	not grep -e '-accel kvm' "$BATS_TEST_TMPDIR/arguments"
	not matches "$output" 'leave out --kvm'
}

@test "--kvm asks for KVM alone, and a refusal is explained" {
	run guest --kvm true
	matches "$(<"$BATS_TEST_TMPDIR/arguments")" ' -accel kvm -cpu host '
	not grep -e '-accel tcg' "$BATS_TEST_TMPDIR/arguments"
	equal "$status" 125
	matches "$output" 'Permission denied.*needs access to /dev/kvm; leave out --kvm'
}

@test "--kvm is refused for another architecture" {
	run guest --kvm --kernel arm64 true
	equal "$status" 1
	matches "$output" 'KVM cannot run an arm64 guest'
}

@test "a kernel that is not installed is named" {
	run guest --kernel 5.0.0-none true
	equal "$status" 1
	matches "$output" "a release that is installed here .*, not '5.0.0-none'"
}

@test "a cluster that cannot be had is refused, with the cause" {
	local count

	for count in 1 9 04 four ''; do
		run guest --nodes "$count" true
		equal "$status" 1
		matches "$output" "--nodes takes a number from 2 to 8, not '$count'"
	done
	run guest --nodes 3 --fabric myrinet true
	matches "$output" "the fabric is roce or ib, not 'myrinet'"
	run guest --nodes 3 --fabric ib true
	matches "$output" '--fabric ib needs sluice in every guest'
}
