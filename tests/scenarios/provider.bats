#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# What can be asked of the provider without a device.
# guest: none

load helpers

setup() {
	cd "$BATS_TEST_DIRNAME/../.." || return
	LIBRARY=build/lib/libsluice-rdmav34.so
}

@test "the unit tests pass" {
	timeout 300 build/bin/provider-unit --gtest_brief=1
}

@test "the ABI has its pinned layout on 32 and 64 bits" {
	local bits

	for bits in 32 64; do
		g++ -std=c++20 "-m$bits" -fsyntax-only -Iinclude/uapi \
			-idirafter "/usr/include/$(g++ -print-multiarch)" tests/provider/layout.cpp
	done
}

@test "it exports nothing and needs only the C library" {
	matches "$(nm --dynamic "$LIBRARY")" ' U ioctl'
	equal "$(nm --dynamic --defined-only "$LIBRARY")" ''
	equal "$(objdump -p "$LIBRARY" | awk '$1 == "NEEDED" { print $2 }')" libc.so.6
}

@test "every private ABI number leads to the one library" {
	local number

	for number in 57 59 64 65; do
		equal "$(readlink "build/lib/libsluice-rdmav$number.so")" "${LIBRARY##*/}"
	done
}
