# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The commands for tracing in docs/troubleshooting.md.
# slow-guest:

load helpers

@test "trace-cmd tells why a QP failed" {
	use_device
	cd "$BATS_TEST_TMPDIR"
	trace-cmd record -e sluice:sluice_qp_state -f 'to == "ERR"' \
		verbs-tests --gtest_filter='Inject.LostRepliesExhaustTheRetries/direct'
	run trace-cmd report
	matches "$output" 'from=RTS to=ERR cause=transport retry counter exceeded'
	not matches "$output" 'to=RTS'
}
