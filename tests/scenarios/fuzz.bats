# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A brief, seeded run of the fuzzers that 'make soak' runs at length.
# guest: none

load helpers

fuzz() {
	run "$BATS_TEST_DIRNAME/../../build/bin/fuzz-$1" -seed=1 -runs=200000 -max_len=256 \
		-len_control=0 -artifact_prefix="$BATS_TEST_TMPDIR/"
	equal "$status" 0
	matches "$output" 'DONE +cov: ([0-9]+)'
	at_least "${BASH_REMATCH[1]}" "$2"
}

@test "the packet parser survives the fuzzer" {
	fuzz packet 100
}

@test "the WQE validator survives the fuzzer" {
	fuzz wqe 60
}
