#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# How the build comes by nvmet.h.
# guest: none

load helpers

setup() {
	cd "$BATS_TEST_DIRNAME/../.." || return
	KERNEL_HOME=$(scripts/kernel stock)
	TREE=$BATS_TEST_TMPDIR/linux
	OUT=$BATS_TEST_TMPDIR/include
	mkdir -p "$TREE/drivers/nvme"
	cp -r "$(scripts/kernel-source)/drivers/nvme/target" "$TREE/drivers/nvme"
}

# take SOURCE: prints what the script said. It never fails the build.
take() {
	drivers/nvme/target/take-nvmet-header "$(<"$KERNEL_HOME/release")" "$KERNEL_HOME/build" \
		"$OUT" "$1" 2>&1 || echo failed
}

@test "the kernel's own header is taken, and one with another layout is not" {
	tar -C "$BATS_TEST_TMPDIR" -czf "$TREE.tar.gz" linux
	equal "$(take "$TREE.tar.gz")" ''
	cmp "$OUT/nvmet.h" "$TREE/drivers/nvme/target/nvmet.h"

	sed -i 's/^struct nvmet_port {/& char padding[64];/' "$TREE/drivers/nvme/target/nvmet.h"
	matches "$(take "$TREE")" '^Not building nvmet-sluice.ko: .* symbol versions differ.*NVMET_SRC=\.$'
	[[ ! -e $OUT/nvmet.h ]]
}

@test "without the source, make would build the driver alone and says why" {
	build=$BATS_TEST_TMPDIR/build
	arguments=(KERNEL=stock "BUILD=$build" NVMET_SRC=/nonexistent)
	matches "$(MAKEFLAGS='' make "${arguments[@]}" nvmet-header 2>&1)" \
		'Not building nvmet-sluice.ko: there is no /nonexistent.*install linux-source-6.12'

	plan=$(MAKEFLAGS='' make -n "${arguments[@]}" modules 2>&1) || true
	matches "$plan" 'hw/sluice/[a-z_/]*\.o'
	not matches "$plan" 'nvme/target/pool\.o'
}
