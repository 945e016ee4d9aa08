#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The Debian packages, built from a clone of HEAD and installed in a new, minimal Debian.
# apt and DKMS run there under chroot, since compiling in an emulated guest would take
# ten times as long. That loads nothing: a guest then starts the system. Needs root or sudo.
# The system has Linux 6.12 with its source, and 6.1 without.
# slow-guest: none

load helpers
load ../packages/system

# boot KERNEL TRANSPORT...
boot() {
	"$CHECKOUT/scripts/guest" --kernel "$1" --bare --timeout 900 \
		"$CHECKOUT/tests/packages/start-system" "$SYSTEM" "${@:2}"
}

setup_file() {
	local checkout

	checkout=$(realpath "$BATS_TEST_DIRNAME/../..")
	cd "$checkout" || return
	scripts/deps host-deb-test
	RELEASE=$(<"$(scripts/kernel stock)/release")
	OLD_RELEASE=$(<"$(scripts/kernel 6.1)/release")
	export RELEASE OLD_RELEASE CHECKOUT=$checkout SYSTEM=$BATS_FILE_TMPDIR/system
	export DEBS=$BATS_FILE_TMPDIR/clone/build/deb

	git clone -q "file://$checkout" "$BATS_FILE_TMPDIR/clone"
	make -C "$BATS_FILE_TMPDIR/clone" deb

	make_system bookworm \
		--include="systemd-sysv,tiny-initramfs,linux-headers-$RELEASE,linux-source-${RELEASE%.*}" \
		--include="linux-image-$RELEASE,linux-image-$OLD_RELEASE,linux-headers-$OLD_RELEASE" \
		--include=fio,nvme-cli
	as_root cp "$DEBS"/sluice{,-dkms}_*.deb "$SYSTEM/tmp"
	inside sh -ec 'apt-get install -y /tmp/*.deb; rm /tmp/*.deb; systemctl enable sluice@eth0'
}

teardown_file() {
	remove_system
}

@test "lintian finds no error" {
	lintian --fail-on error "$DEBS"/*.changes
}

@test "DKMS has built and signed both modules, and the manual and completion are there" {
	local module

	matches "$(inside dkms status -k "$RELEASE")" '^sluice/[^ ]+, [^ ]+, x86_64: installed$'
	for module in sluice nvmet-sluice; do
		equal "$(inside modinfo -k "$RELEASE" -F signer "$module")" 'DKMS module signing key'
	done
	ls "$SYSTEM"/usr/share/{man/man8/sluice{ctl,-switch}.8.gz,bash-completion/completions/sluicectl}
}

@test "in a guest, the unit and rdma link add load the module, and fio verifies NVMe over Fabrics" {
	boot stock nvmet-rdma nvmet-sluice
}

@test "for a kernel without its source DKMS has built the driver alone, which does the same" {
	not inside modinfo -k "$OLD_RELEASE" nvmet-sluice
	boot 6.1 nvmet-rdma
}

@test "purging them leaves nothing behind, even once the kernel's source has gone" {
	inside apt-get purge -y "linux-source-${RELEASE%.*}"
	inside apt-get purge -y sluice sluice-dkms
	equal "$(as_root find "$SYSTEM" -mindepth 1 -iname '*sluice*')" ''
	equal "$(grep sluice "$SYSTEM/lib/modules"/{"$RELEASE","$OLD_RELEASE"}/modules.{dep,alias} 2>&1)" ''
}
