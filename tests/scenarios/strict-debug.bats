#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Tests that were written for the default mode, on strict QPs under the kernel's checkers.
# slow-guest: --kernel debug --memory 4096 --append sluice.strict=1

setup() {
	set -o pipefail
}

@test "hostile rings and random work do no harm" {
	verbs-tests --gtest_filter='Hostile.*:Property.*:Removal.*:-*Slow*' | sed -u 's,^,# ,' >&3
}

@test "every kind of transfer arrives" {
	verbs-tests --gtest_filter='Transfer.*:Xrc.*:Uc.*:-*Slow*' | sed -u 's,^,# ,' >&3
}
