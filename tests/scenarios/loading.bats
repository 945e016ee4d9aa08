#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The kernel has nothing to say against the modules. It warns of some things only once,
# so the log is read from its start, in a guest that no other file shares.
# slow-guest: --kernel 6.1 --driver none
# slow-guest: --kernel newest --driver none

load helpers

@test "loading, traffic and unloading draw no warning and no notice of deprecation" {
	export GUEST_DRIVER=sluice GUEST_DEVICE=sluice0 LINK=roce

	not test -e /sys/module/sluice
	dmesg --clear
	use_device
	target_start "$GUEST_ADDR"
	target_stop
	# Held packets are released by work on one of the kernel's own queues.
	sluicectl inject "$GUEST_DEVICE" delay ms=10 count=2
	rping_both_ends "$GUEST_ADDR" -C 2 -S 1000
	carried 4000
	modprobe -r nvmet-sluice
	rmmod sluice
	equal "$(dmesg --level=emerg,alert,crit,err,warn | grep -v 'out-of-tree module\|hrtimer: int')" ''
	not grep -i deprecated <(dmesg)
}
