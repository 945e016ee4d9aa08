#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The test runner on a machine that cannot get the newest kernel.
# slow-guest: none

load helpers

@test "it says so, counts that kernel's tests as failed and runs the rest" {
	local cache=$BATS_TEST_TMPDIR/cache stock

	cd "$BATS_TEST_DIRNAME/../.."
	scripts/deps host host-test host-tidy guest guest-slow
	stock=$(scripts/kernel stock)
	mkdir -p "$cache/kernels"
	ln -s "$stock" "$cache/kernels"
	ln -s "${stock%/kernels/*}"/{guest-root,source} "$cache"
	# This apt has no sources.
	printf 'Dir::Etc::Source%s "/dev/null";\n' List Parts >"$BATS_TEST_TMPDIR/apt.conf"

	SLUICE_CACHE=$cache APT_CONFIG=$BATS_TEST_TMPDIR/apt.conf \
		run scripts/run-tests --slow '^loading \[--kernel newest|^lint: flake8'
	equal "$status" 1
	matches "$output" 'The newest kernel cannot be had.*ok +lint: flake8.*Failed: loading'
	equal "${lines[-1]}" '1 passed, 1 failed'
}
