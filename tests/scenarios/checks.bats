#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The tests' own tools must be able to fail.
# guest: none

load helpers

@test "a GoogleTest pattern that matches nothing fails" {
	local program

	for program in verbs-tests network-tests provider-unit; do
		run "$BATS_TEST_DIRNAME/../../build/bin/$program" --gtest_filter='*:Nothing.*'
		equal "$status" 2
		matches "$output" "No test to run matches 'Nothing"
	done
}

@test "a client that fails is noticed, also where errors do not end the test" {
	# shellcheck disable=SC2317 # call_from calls it
	served() { true; }

	not call_from here false
	DEADLINE=0 not eventually call_from here false
	call_from here true
}
