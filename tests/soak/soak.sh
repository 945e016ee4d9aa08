#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The soak, inside a guest: soak.sh SECONDS SEED. See docs/robustness.md.
set -euo pipefail
# shellcheck source=/dev/null
. "${0%/*}/../scenarios/helpers.bash"
# shellcheck source=tests/soak/faults.sh
. "${0%/*}/faults.sh"

export DEADLINE=180
duration=$1 seed=$2
LOADS=(nvme iser verbs paging)
TARGETS=(nvmet-rdma nvmet-sluice)
declare -A struck=()
faults=0 unplugs=0 history=()

# pause SECONDS, without the cost of starting a program.
pause() {
	read -rt "$1" -u "$silence" || true
}

start_target() {
	modprobe "${TARGETS[unplugs % 2]}"
	nvme_export "$GUEST_ADDR"
}

stop_target() {
	nvme_disconnect
	nvme_unexport
	rmmod "${TARGETS[unplugs % 2]}"
}

# The host deletes a controller whose device goes, and otherwise reconnects by itself.
ensure_controller() {
	local controllers=(/sys/class/nvme-fabrics/ctl/nvme*) state

	if read -r state <"${controllers[0]}/state"; then
		equal "$state" live
	else
		nvme connect -t rdma -a "$GUEST_ADDR" -s 4420 -n "$NQN" --reconnect-delay=1 \
			--ctrl-loss-tmo=-1
	fi
}

start_iser() {
	local setting

	# A wildcard portal listens on each new device.
	iser_export 0.0.0.0
	iscsid_start
	iser_discover "$GUEST_ADDR" >/dev/null
	for setting in 'conn[0].timeo.noop_out_interval=2' 'conn[0].timeo.login_timeout=45'; do
		iscsiadm -m node -T "$IQN" -o update -n "node.${setting%=*}" -v "${setting#*=}"
	done
	iser_login >/dev/null
}

# Every load must get on again: anything else is a hang, or a load that found a wrong byte.
recover() {
	eventually ensure_controller
	loads_progress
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

# Each unplug meets the other NVMe target than the one before.
unplug() {
	cause 1 "${UNPLUGS[(seed + unplugs) % ${#UNPLUGS[@]}]}"
	stop_target
	unplugs=$((unplugs + 1))
	device_add
	start_target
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
			unplug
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
	dmesg | tail -n 60
	kill "${LOAD_SUPERVISORS[@]}" 2>/dev/null
} >&"$errors" 2>&1

# The shell may end while its output is redirected.
exec {errors}>&2
trap explain EXIT
mkfifo /run/silence
exec {silence}<>/run/silence
use_device
resources=$(rdma_resources)
modprobe nvme-rdma
echo 10 | tee /sys/module/nvme_core/parameters/{io,admin}_timeout >/dev/null
start_target
echo "the NVMe target is up"
start_iser
echo "the iSER session is up"
for load in "${LOADS[@]}"; do
	load_start "$load" "$seed"
done
recover

RANDOM=$seed
run_rounds
loads_stop
stop_target
iser_stop >/dev/null
summarize
eventually rdma_resources_are "$resources"
rmmod sluice
[[ $(</proc/cmdline) != *kmemleak=on* ]] || no_leaks
trap - EXIT
echo "no wrong byte, lost write, hang or leak"
