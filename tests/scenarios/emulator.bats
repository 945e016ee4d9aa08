#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# What every test relies on its guest to get through.

load helpers

teardown() {
	[[ -z ${load-} ]] || kill "$load"
}

@test "the second CPU starts, but only after stale-int3 is loaded" {
	holds /sys/module/stale_int3/parameters/cpus_at_load 1
	holds /sys/devices/system/cpu/online 0-1
	equal "$(nproc)" 2
}

@test "the clock's rate is given, and agrees with the real-time clock" {
	local rtc=/sys/class/rtc/rtc0/since_epoch start before

	matches "$(</proc/cmdline)" 'tsc_early_khz=[1-9]'
	start=$SECONDS before=$(<$rtc)
	sleep 4
	at_least $(($(<$rtc) - before)) 3
	(($(<$rtc) - before <= SECONDS - start + 2))
}

@test "the kernel does without CMPXCHG16B" {
	not matches "$(</proc/cpuinfo)" ' cx16 '
}

@test "one CPU may patch the kernel's text while the other runs it" {
	local key=/proc/sys/kernel/sched_schedstats

	bash -c 'while :; do /bin/true; done' &
	load=$!
	# Without scripts/in-guest/stale-int3, this ends in an oops.
	# shellcheck disable=SC2016 # the inner shell expands these
	bash -c 'for _ in {1..250}; do echo 1 >"$0"; echo 0 >"$0"; done' "$key"
	holds "$key" 0
}
