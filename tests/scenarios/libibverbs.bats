#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# One build of the provider under other releases of libibverbs than Debian's: one for
# each layout of its private interface. They come from conda-forge, through micromamba.
# slow-guest: none

load helpers

RELEASES=(56 57 59 63 64 65)

# Between them these go through every slot of the library's private table.
CASES=(
	Limit.AreReported
	Domain.AnImportedDevicePdAndMrAreTheOriginals/direct
	Builder.SendsWritesAndReads/direct
	Completion.TheExtendedInterfaceReadsEachField/direct
	Completion.ResizingKeepsWhatIsQueued/direct
	Region.ReregistrationMovesItsRange/direct
	Srq.ResizingKeepsWhatIsPosted/direct
	DeviceMemory.IsSharedWithAContextThatImportsIt/direct
	Dmabuf.OfAFileInMemory/direct
	Modify.QueryReturnsWhatWasSet
	Multicast.ReachesEachMemberOnceUntilItLeaves/direct
)

setup() {
	local release

	cd "$BATS_TEST_DIRNAME/../.." || return
	PREFIXES=()
	for release in "${RELEASES[@]}"; do
		PREFIXES+=("$(scripts/rdma-core-release "$release")")
	done
}

@test "each release is recognised" {
	local prefix

	for prefix in "${PREFIXES[@]}"; do
		[[ -e $prefix/lib/libibverbs.so.1 ]]
		LD_LIBRARY_PATH=$prefix/lib build/bin/provider-unit --gtest_filter='Libibverbs.*'
	done
}

@test "each release runs its own ibv_devinfo, and verbs through every slot" {
	# shellcheck disable=SC2016 # the guest's shell expands these
	run scripts/guest --no-build --env "RDMAV_DRIVERS=$PWD/build/lib/libsluice" \
		--env "GTEST_FILTER=$(IFS=:; echo "${CASES[*]}")" bash -ec '
		for prefix; do
			"$prefix/bin/ibv_devinfo" | grep PORT_ACTIVE
			LD_LIBRARY_PATH=$prefix/lib verbs-tests --gtest_brief=1
		done' bash "${PREFIXES[@]}"
	equal "$status" 0
	equal "$(grep -c "PASSED.* ${#CASES[@]} tests" <<<"$output")" "${#RELEASES[@]}"
}

@test "conda's own programs see an installed sluice once doctor's mend has been run" {
	make -s KERNEL=stock install-user DESTDIR="$BATS_TEST_TMPDIR"
	# shellcheck disable=SC2016 # the guest's shell expands these
	scripts/guest --no-build bash -ec '
		. tests/scenarios/helpers.bash
		tar -C "$0" -c . | tar -C / -x --keep-directory-symlink
		for prefix; do
			not "$prefix/bin/ibv_devinfo"
			DOCTOR=(env "LD_LIBRARY_PATH=$prefix/lib" sluicectl doctor)
			diagnosed provider "$prefix/lib/libibverbs.so.1 is not the system"
			DOCTOR=(env "CONDA_PREFIX=$prefix" sluicectl doctor)
			mended conda "$prefix/lib/libibverbs.so.1 is not the system"
			"$prefix/bin/ibv_devinfo" | grep PORT_ACTIVE
		done' "$BATS_TEST_TMPDIR" "${PREFIXES[0]}" "${PREFIXES[-1]}"
}
