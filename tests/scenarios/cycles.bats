# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Connections that come and go must leave the kernel as they found it.
# slow-guest: --append slab_nomerge

load helpers

setup() {
	use_device
}

teardown() {
	stop_server
	nvme_stop
	iser_stop
	srp_stop
}

# In KiB. It counts objects, as the slabs around them come and go. A cache knows their number once
# it has been shrunk. Left out is what the kernel gives back in its own time: caches of files, the
# records of freed vmalloc areas, and workers, which idle for five minutes.
kernel_memory() {
	local cache reclaimable objects size worker=16384 bytes

	for cache in task_struct sighand_cache signal_cache; do
		worker=$((worker + $(<"/sys/kernel/slab/$cache/object_size")))
	done
	bytes=$((-worker * $(pgrep -c '^kworker/')))
	echo 2 >/proc/sys/vm/drop_caches
	echo 1 >/sys/module/rcutree/parameters/do_rcu_barrier
	for cache in /sys/kernel/slab/*; do
		[[ $cache != */vmap_area ]] || continue
		read -r reclaimable <"$cache/reclaim_account"
		((!reclaimable)) || continue
		echo 1 >"$cache/shrink"
		read -r objects _ <"$cache/objects"
		read -r size <"$cache/object_size"
		bytes=$((bytes + objects * size))
	done
	awk -v sum=$((bytes >> 10)) '/^(VmallocUsed|Percpu):/ { sum += $2 } END { print sum }' /proc/meminfo
}

# batch COUNT COMMAND...: sets GROWTH.
batch() {
	local memory round

	memory=$(kernel_memory)
	for ((round = 1; round <= $1; round++)); do
		"${@:2}" >/dev/null
		((round % 10)) || echo "# round $round" >&3
	done
	eventually rdma_resources_are "$RESOURCES"
	GROWTH=$(($(kernel_memory) - memory))
}

# cycle COUNT COMMAND...: in two batches. Pools and caches fill in the first, and the allocators'
# play goes either way, but a leak has the same slope in both.
cycle() {
	local first

	RESOURCES=$(rdma_resources)
	batch 2 "${@:2}"
	batch $(($1 / 2)) "${@:2}"
	first=$GROWTH
	batch $(($1 / 2)) "${@:2}"
	echo "# kernel memory changed by $first KiB, and then by $GROWTH" >&3
	((first < 128 || GROWTH < 128)) || fail "both batches have left memory behind"
}

# cmtime has two races of its own. A thread of its server takes a late signal for work, and
# crashes, unless the threads take turns. Its client closes the event channel under the thread
# that reads it, which then complains; by then all is done.
hundred_connections() {
	local printed

	serve taskset -c 0 chrt -f 1 cmtime -b "$GUEST_ADDR" -p 7471 -c 100
	eventually cm_listens 7471
	printed=$(timeout 120 cmtime -s "$GUEST_ADDR" -p 7471 -c 100 2>&1) || fail "$printed"
	printed=${printed/failure in rdma_get_cm_event in process_server_events: Bad file descriptor}
	not grep -i 'fail\|error' <<<"$printed" >&2
	stop_server
}

nvme_round() {
	nvme discover -t rdma -a "$GUEST_ADDR" -s 4420 | grep -q "$NQN"
	nvme connect -t rdma -a "$GUEST_ADDR" -s 4420 -n "$NQN"
	nvme_disconnect
}

iser_round() {
	iser_login
	iser_logout
}

srp_round() {
	local ports

	srp_login "$GUEST_ADDR"
	ports=(/sys/class/srp_remote_ports/*)
	echo 1 >"${ports[0]}/delete"
	eventually no_connections
}

@test "5,000 connections" {
	local established=$PORT_DIR/cm_rx_msgs/rtu before

	before=$(<"$established")
	cycle 50 hundred_connections
	at_least "$(<"$established")" $((before + 5000))
}

@test "200 rounds of nvme discover and connect" {
	nvme_load_target
	modprobe nvme-rdma
	nvme_export "$GUEST_ADDR"
	cycle 200 nvme_round
}

@test "100 iSER logins and logouts" {
	iser_export "$GUEST_ADDR"
	iscsid_start
	iser_record "$GUEST_ADDR"
	cycle 100 iser_round
}

@test "100 SRP logins and logouts" {
	srp_export "$GUEST_ADDR"
	modprobe ib_srp
	cycle 100 srp_round
}
