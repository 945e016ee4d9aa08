#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# What the other tests rely on scripts/guest to notice.
# slow-guest: none

load helpers

guest() {
	"$BATS_TEST_DIRNAME/../../scripts/guest" --bare "$@"
}

@test "arguments, output, a shared folder and the exit status come through" {
	# shellcheck disable=SC2016 # the guest's shell expands these
	run guest --share "$BATS_TEST_TMPDIR" --env 'WORDS=a "b"' \
		sh -c 'echo "$WORDS $1"; echo kept >"$0/file"; exit 7' "$BATS_TEST_TMPDIR" '$(c)'
	equal "$status" 7
	# shellcheck disable=SC2016 # it must stay text
	equal "${lines[-1]}" 'a "b" $(c)'
	holds "$BATS_TEST_TMPDIR/file" kept
}

@test "what a command leaves running does not keep the guest" {
	run guest --timeout 60 sh -c 'setsid sleep 1000 & echo done'
	equal "$status" 0
	equal "${lines[-1]}" 'done'
}

@test "a kernel warning fails a command that succeeds" {
	run guest sh -c 'echo "<4>WARNING: made by a test" >/dev/kmsg'
	equal "$status" 125
	matches "$output" 'WARNING: made by a test'
}

@test "--strict fails a command that succeeds, if any guest has a finding" {
	local guest=("$BATS_TEST_DIRNAME/../../scripts/guest" --no-build --strict --cpus 1)

	run "${guest[@]}" --pair peer mistake reuse_buffer
	equal "$status" 123
	matches "$output" 'node2: buffer-changed: mistake .*node2: +Cure'
	run "${guest[@]}" sh -c 'mistake all corrected && rdma link del sluice0 && exit 7'
	equal "$status" 7
}

@test "a timeout shows what the kernel was doing" {
	run guest --timeout 1 sleep 1000
	equal "$status" 124
	matches "$output" 'backtrace for cpu.*Show Blocked State'
}

@test "a guest has the CPUs that its options and its kernel's command line allow" {
	local limit

	for limit in :3 maxcpus=2:2 nr_cpus=2:2; do
		run guest --cpus 3 --append "${limit%:*}" nproc
		equal "${lines[-1]}" "${limit#*:}"
	done
}

@test "a bad option is named" {
	run guest --cpus many true
	equal "$status" 1
	matches "$output" "'many' is not a number"
}

@test "every module of the kernel is there, in real folders" {
	# shellcheck disable=SC2016 # the guest's shell expands this
	run guest sh -c 'find "/lib/modules/$(uname -r)" -name "wireguard.ko" -o -name "nd_pmem.ko" \
		-o -name "scsi_dh_alua.ko" | wc -l && modprobe -a wireguard nd_pmem scsi_dh_alua'
	equal "$status" 0
	equal "${lines[-1]}" 3
}

@test "a kernel that is installed boots by its release, without a sluice that is installed too" {
	local checkout=$BATS_TEST_TMPDIR/checkout stock release modules

	"$BATS_TEST_DIRNAME/../../scripts/deps" host-headers-test
	stock=$("$BATS_TEST_DIRNAME/../../scripts/kernel" stock)
	release=$(<"$stock/release")
	modules=$BATS_TEST_TMPDIR/lib/modules/$release
	mkdir -p "$modules/updates" "$checkout"
	cp -r "$BATS_TEST_DIRNAME"/../../{Kbuild,Makefile,debian,drivers,include,providers,scripts,tools} "$checkout"
	ln -s "$stock/lib/modules/$release"/{kernel,modules.*} "$stock/build" "$modules"
	ln -s "$stock/boot/vmlinuz-$release" "$modules/vmlinuz"
	touch "$modules/updates/installed.ko"
	# shellcheck disable=SC2016 # the inner shells expand these
	run unshare -rm sh -c 'mount -t overlay -o "lowerdir=$0:/usr/lib" lib /usr/lib && exec "$@"' \
		"$BATS_TEST_TMPDIR/lib" "$checkout/scripts/guest" --kernel "$release" \
		sh -c 'ibv_devinfo >/dev/null && echo $(uname -r) $(ls /lib/modules/*/updates)'
	equal "$status" 0
	equal "${lines[-1]}" "$release sluice.ko"
}
