#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# What the other tests rely on scripts/guest to notice.
# slow-guest: none

load helpers

guest() {
	"$BATS_TEST_DIRNAME/../../scripts/guest" --bare "$@"
}

@test "arguments, output, a shared folder and the exit status come through" {
	# shellcheck disable=SC2016 # the guest's shell expands these
	run guest --share "$BATS_TEST_TMPDIR" --env 'WORDS=a "b"' \
		sh -c 'echo "$WORDS $1"; echo kept >"$0/file"; exit 7' "$BATS_TEST_TMPDIR" '$(c)'
	equal "$status" 7
	# shellcheck disable=SC2016 # it must stay text
	equal "${lines[-1]}" 'a "b" $(c)'
	holds "$BATS_TEST_TMPDIR/file" kept
}

@test "a kernel warning fails a command that succeeds" {
	run guest sh -c 'echo "<4>WARNING: made by a test" >/dev/kmsg'
	equal "$status" 125
	matches "$output" 'WARNING: made by a test'
}

@test "a timeout shows what the kernel was doing" {
	run guest --timeout 1 sleep 1000
	equal "$status" 124
	matches "$output" 'backtrace for cpu.*Show Blocked State'
}

@test "a guest has the CPUs that its options and its kernel's command line allow" {
	local limit

	for limit in :3 maxcpus=2:2 nr_cpus=2:2; do
		run guest --cpus 3 --append "${limit%:*}" nproc
		equal "${lines[-1]}" "${limit#*:}"
	done
}

@test "a bad option is named" {
	run guest --cpus many true
	equal "$status" 1
	matches "$output" "'many' is not a number"
}
