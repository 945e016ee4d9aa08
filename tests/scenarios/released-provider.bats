#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The provider of the last release on today's module, as after an upgrade of one package
# or in an old container image.
# slow-guest: none --kernel 6.1

load helpers

# The suites that ask nothing of a provider that it has learnt since. Window does: it
# expects a bind to store the new key in a window of type 2.
SUITES='Transfer.*:Builder.*:Completion.*:Datagram.*:Uc.*:Srq.*:Region.*:Flush.*:Purge.*'
SUITES+=':Batch.*:Multicast.*:RemoteError.*:RocePort.*:Removal.*:-*DeviceMemory*'
# These two ask for XRC.
SUITES+=':Removal.*Xrc*:Srq.TheExtendedCallCreatesOnlyBasicOnes*'

setup() {
	cd "$BATS_TEST_DIRNAME/../.." || return
	RELEASED=$(scripts/last-release provider)
}

# works_on KERNEL
works_on() {
	# shellcheck disable=SC2016 # the guest's shell expands these
	run scripts/guest --no-build --kernel "$1" --timeout 1800 --env "RELEASED=$RELEASED" \
		--env "GTEST_FILTER=$SUITES" bash -ec '
		echo "driver $RELEASED/libsluice" >/etc/libibverbs.d/sluice.driver
		LD_DEBUG=files ibv_devinfo 2>&1 | grep "calling init: .*libsluice"
		verbs-tests --gtest_brief=1'
	equal "$status" 0
	equal "$(grep -o 'calling init: .*' <<<"$output")" "calling init: $RELEASED/libsluice-rdmav34.so"
	matches "$output" 'PASSED.* ([0-9]+) tests'
	at_least "${BASH_REMATCH[1]}" 200
}

@test "it passes the verbs tests on Linux 6.12" {
	works_on stock
}

@test "it passes the verbs tests on Linux 6.1" {
	works_on 6.1
}
