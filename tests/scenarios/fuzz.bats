# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A brief, seeded run of the fuzzers that 'make soak' runs at length.
# guest: none

load helpers

# fuzz NAME COVERAGE [OPTION]...
fuzz() {
	run "$BATS_TEST_DIRNAME/../../build/bin/fuzz-$1" -seed=1 -runs=200000 -max_len=256 \
		-len_control=0 -artifact_prefix="$BATS_TEST_TMPDIR/" "${@:3}"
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

@test "the switch survives the fuzzer" {
	fuzz switch 700 -runs=5000
}

@test "the topology parser survives the fuzzer" {
	fuzz topology 500 -runs=20000 -dict="$BATS_TEST_DIRNAME/../fuzz/topology.dict"
}
