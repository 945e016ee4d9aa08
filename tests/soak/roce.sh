# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# The soak on one RoCE device, which changes between the direct link and packets.

export LOADS=(nvme iser verbs paging xrc)
MILD+=(switch_link)
export HARSH=(fail_wr fail_wr kernel_qp_error kernel_qp_error port_down carrier_off interface_down
	fatal nvme_reset cpu_offline)
export UNPLUGS=(link_del interface_del rmmod)
TARGETS=(nvmet-rdma nvmet-sluice)

start_target() {
	modprobe "${TARGETS[0]}"
	nvme_export "$GUEST_ADDR"
}

stop_target() {
	nvme_disconnect
	nvme_unexport
	# nvmet-rdma may execute a command in a CM handler. Lockdep would remember that lock order
	# for as long as nvmet is loaded, and hold it against the next transport.
	rmmod "${TARGETS[0]}" nvmet
}

# The host deletes a controller whose device goes, and otherwise reconnects by itself.
fabric_works() {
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
	iser_record "$GUEST_ADDR" >/dev/null
	for setting in 'conn[0].timeo.noop_out_interval=2' 'conn[0].timeo.login_timeout=45'; do
		iscsiadm -m node -T "$IQN" -o update -n "node.${setting%=*}" -v "${setting#*=}"
	done
	iser_login >/dev/null
}

fabric_add() {
	use_device
}

fabric_start() {
	modprobe nvme-rdma
	echo 10 | tee /sys/module/nvme_core/parameters/{io,admin}_timeout >/dev/null
	start_target
	echo "the NVMe target is up"
	start_iser
	echo "the iSER session is up"
}

fabric_explain() {
	grep . /sys/class/nvme-fabrics/ctl/nvme*/state
}

# Each unplug meets the other NVMe target than the one before.
fabric_replug() {
	stop_target
	TARGETS=("${TARGETS[1]}" "${TARGETS[0]}")
	device_add
	start_target
}

fabric_stop() {
	stop_target
	iser_stop >/dev/null
}
