# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Kills, and CPUs that come and go, under verified traffic.
# slow-guest: --kernel debug
# links: direct roce

load helpers

CPU_SWITCH=/sys/devices/system/cpu/cpu1/online

setup() {
	use_device
}

teardown() {
	echo 1 >"$CPU_SWITCH"
	loads_stop
	nvme_stop
}

@test "kill -9 at any moment leaves nothing behind" {
	local before round pids

	before=$(rdma_resources)
	load_start verbs
	RANDOM=1
	for round in {1..40}; do
		# Every other victim is caught while it sets itself up.
		((round % 2)) || loads_progress
		sleep "0.$((RANDOM % 4))$((RANDOM % 10))"
		pids=$(pgrep -P "${LOAD_SUPERVISORS[verbs]}") || continue
		kill -KILL "$pids"
		eventually test ! -e "/proc/$pids"
	done
	loads_progress
	loads_stop
	eventually rdma_resources_are "$before"
}

@test "traffic goes on while a CPU goes offline and comes back" {
	local online

	nvme_load_target
	nvme_export "$GUEST_ADDR"
	nvme_connect "$GUEST_ADDR"
	load_start nvme
	load_start verbs
	for online in 0 1 0 1 0 1; do
		loads_progress
		echo "$online" >"$CPU_SWITCH"
	done
	loads_progress
	loads_stop
}
