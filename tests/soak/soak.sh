#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The soak, inside a guest: soak.sh SECONDS SEED roce|infiniband. See docs/development.md.
set -euo pipefail
[[ $3 == roce ]] || export GUEST_DEVICE=node1 FAR_DEVICE=node2
# shellcheck source=/dev/null
. "${0%/*}/../scenarios/helpers.bash"
# shellcheck source=tests/soak/faults.sh
. "${0%/*}/faults.sh"
# shellcheck source=tests/soak/roce.sh
. "${0%/*}/$3.sh"

export DEADLINE=180
duration=$1 seed=$2
declare -A struck=()
faults=0 unplugs=0 history=()

# pause SECONDS, without the cost of starting a program.
pause() {
	read -rt "$1" -u "$silence" || true
}

# Every load must get on again: anything else is a hang, or a load that found a wrong byte.
recover() {
	eventually fabric_works
	loads_progress
	# Lockdep checks nothing after its first report, so there is no use in going on.
	if grep -qs 'debug_locks: *0' /proc/lockdep_stats; then
		echo "lockdep has turned itself off: see its report in the kernel's log" >&2
		return 1
	fi
}

# cause COUNT NAME...: that many faults, drawn from the names.
cause() {
	local i name

	for ((i = 0; i < $1; i++)); do
		DICE=("$RANDOM" "$RANDOM" "$RANDOM" "$RANDOM" "$RANDOM")
		pick 4 "${@:2}"
		name=$PICKED
		history+=("$name")
		"fault_$name" || continue
		faults=$((faults + 1))
		struck[$name]=$((${struck[$name]:-0} + 1))
	done
}

unplug_device() {
	cause 1 "${UNPLUGS[(seed + unplugs) % ${#UNPLUGS[@]}]}"
	fabric_replug
	unplugs=$((unplugs + 1))
}

# A slow machine takes longer rather than doing less.
run_rounds() {
	local round start=$SECONDS least=$((duration * 1000 / 1800))

	for ((round = 0; round < 2 || faults < least || SECONDS - start < duration; round++)); do
		history=()
		cause 30 "${MILD[@]}"
		if ((round % 4)); then
			cause $((1 + round % 3)) "${HARSH[@]}"
		else
			unplug_device
		fi
		recover
		echo "$((SECONDS - start)) s, $faults faults; recovered from ${history[*]:30}"
	done
	elapsed=$((SECONDS - start))
}

summarize() {
	local name

	echo "seed $seed: $faults faults in $elapsed s"
	for name in "${!struck[@]}"; do
		echo "  $name: ${struck[$name]}"
	done | sort
	for name in "${LOADS[@]}"; do
		load_status "$name"
		echo "$name: $LOAD_OPERATIONS operations verified, $((LOAD_BYTES >> 20)) MiB"
	done
}

explain() {
	echo "the soak failed after $faults faults, in ${FUNCNAME[*]:1}"
	echo "the last round had: ${history[*]}"
	rdma resource show qp
	fabric_explain || true
	dmesg | tail -n 60
	kill "${LOAD_SUPERVISORS[@]}" 2>/dev/null
} >&"$errors" 2>&1

# The shell may end while its output is redirected.
exec {errors}>&2
trap explain EXIT
mkfifo /run/silence
exec {silence}<>/run/silence
fabric_add
resources=$(rdma_resources)
fabric_start
for load in "${LOADS[@]}"; do
	load_start "$load" "$seed"
done
recover

RANDOM=$seed
run_rounds
loads_stop
fabric_stop
summarize
eventually rdma_resources_are "$resources"
rmmod sluice
[[ $(</proc/cmdline) != *kmemleak=on* ]] || no_leaks
trap - EXIT
echo "no wrong byte, lost write, hang or leak"
