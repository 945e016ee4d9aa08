# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# nvmet-sluice: loading it, reading its statistics, and loads to put on it.

TARGET_STATS=/sys/kernel/debug/nvmet-sluice/vectors
export TARGET_PARAMETERS=/sys/module/nvmet_sluice/parameters
SLOW_DISK=/sys/kernel/config/nullb/slow
# What an SRQ keeps posted at rest.
TARGET_FLOOR=160

# target_start ADDRESS [PARAMETER]...: load the transport and export the RAM disk.
target_start() {
	[[ ! -d /sys/module/nvmet_rdma ]] || rmmod nvmet_rdma
	modprobe nvmet-sluice "${@:2}"
	nvme_export "$1"
}

# target_stop: for teardown(). Unloading waits for every queue, and warns of any buffer in use.
target_stop() {
	[[ ${BATS_TEST_COMPLETED:-} ]] || dmesg | tail -n 40
	stop_load
	[[ ! ${STEADY_HOST:-} ]] || { kill "$STEADY_HOST" && wait "$STEADY_HOST"; } || true
	nvme_disconnect
	[[ ! -d $NVMET/subsystems/$NQN/namespaces/2 ]] || rmdir "$NVMET/subsystems/$NQN/namespaces/2"
	nvme_unexport
	[[ ! -d $SLOW_DISK ]] || rmdir "$SLOW_DISK"
	[[ ! -d /sys/module/nvmet_sluice ]] || rmmod nvmet_sluice
	eventually no_connections
}

# target_set_port NAME VALUE: a port's settings can change only while it is off.
target_set_port() {
	rm -f "$NVMET_PORT/subsystems/$NQN"
	echo "$2" >"$NVMET_PORT/$1" &&
		ln -s "$NVMET/subsystems/$NQN" "$NVMET_PORT/subsystems"
}

# export_slow_disk MILLISECONDS TAGS: namespace 2, which takes that long over each command.
export_slow_disk() {
	local namespace=$NVMET/subsystems/$NQN/namespaces/2

	[[ -d /sys/module/null_blk ]] || modprobe null_blk nr_devices=0
	mkdir "$SLOW_DISK" "$namespace"
	echo 2 >"$SLOW_DISK/irqmode"
	echo $(($1 * 1000000)) >"$SLOW_DISK/completion_nsec"
	echo "$2" >"$SLOW_DISK/hw_queue_depth"
	echo 1 >"$SLOW_DISK/no_sched"
	echo 1 >"$SLOW_DISK/power"
	echo /dev/slow >"$namespace/device_path"
	echo 1 >"$namespace/enable"
}

# target_holds EXPRESSION: arithmetic on the statistics, each summed over the vectors.
target_holds() {
	local sums

	sums=$(awk -v RS='[ \n]' -F= '$1 != "device" { sum[$1] += $2 }
		END { for (name in sum) printf "%s=%d ", name, sum[name] }' "$TARGET_STATS")
	# shellcheck disable=SC2086,SC2163 # one word for each variable
	local ${sums:?}
	(($1)) || fail "not true: $1"$'\n'"$(<"$TARGET_STATS")"
}

# target_stat NAME
target_stat() {
	local value=0

	target_holds "value = $1, 1"
	echo "$value"
}

# target_at_rest QUEUES: so many are left, and each SRQ is back at its floor with nothing missing.
target_at_rest() {
	local missing='in_use + spare + overdue'

	# rxe keeps a receive that it was filling when the QP failed.
	[[ $GUEST_DRIVER != rxe ]] || missing='in_use + spare'
	target_holds "queues == $1 && $missing == 0 && posted == srqs * $TARGET_FLOOR"
}

# test_host ACTION [NAME=NUMBER]...
test_host() {
	timeout 120 nvmf-test-host "$GUEST_ADDR" "$NQN" "$@"
}

# start_load COMMAND...: run it in the background until stop_load, with its output in /run/load.log.
start_load() {
	((${#LOADS[@]})) || : >/run/load.log
	"$@" &>>/run/load.log 3>&- &
	LOADS+=($!)
}

stop_load() {
	((${#LOADS[@]})) || return 0
	kill "${LOADS[@]}" 2>/dev/null || true
	wait "${LOADS[@]}" || true
	LOADS=()
}

# start_slow_host: keeps 127 reads of the slow disk outstanding, sent as one burst.
start_slow_host() {
	start_load nvmf-test-host "$GUEST_ADDR" "$NQN" command opcode=2 nsid=2 length=512 \
		depth=128 count=127 rounds=1000000
}

# start_steady_host: an idle controller with a queue on each of two vectors, so that the SRQs stay.
start_steady_host() {
	nvmf-test-host "$GUEST_ADDR" "$NQN" command pause=1 &>/run/steady.log 3>&- &
	STEADY_HOST=$!
	eventually grep -q connected /run/steady.log
}

# steady_host_works: it ends after trying all its queues.
steady_host_works() {
	kill "$STEADY_HOST"
	wait "$STEADY_HOST"
	STEADY_HOST=
	holds /run/steady.log $'connected\nstatus=0x0 own=ok other=ok admin=0x0'
}

# start_writer: the kernel's host writes at depth 127, both in capsules and by RDMA.
start_writer() {
	nvme_connect "$GUEST_ADDR" --reconnect-delay 1
	start_load fio --thread --name=writer --filename="$NVME_DISK" --direct=1 --ioengine=libaio \
		--rw=randwrite --bssplit=64k/75:4k/25 --iodepth=127 --time_based --runtime=1h
}

# more_commands COUNT: wait until the target has begun so many more.
more_commands() {
	eventually target_holds "commands >= $(target_stat commands) + $1"
}

# abandon_writes: a controller sends 127 writes, and hangs up while the target fetches their data.
abandon_writes() {
	test_host abandon opcode=1 length=16384 cdw12=31 depth=128 count=127
}

# reset_writer ROUNDS [COMMAND]: in each, run the command and reset a controller amid its writes.
reset_writer() {
	local round

	start_writer
	for ((round = 0; round < $1; round++)); do
		"${@:2}"
		more_commands 150
		echo 1 >"$(echo /sys/class/nvme-fabrics/ctl/nvme*)/reset_controller"
		# A guest that is silent for long is taken to hang.
		((round % 10 != 9)) || echo "# $((round + 1)) rounds" >&3
	done
	stop_load
	nvme_disconnect
}
