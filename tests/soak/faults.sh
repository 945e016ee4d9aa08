# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# The soak's faults. Each is a function fault_NAME, which fails if it found nothing
# to strike. It takes its choices from DICE, so that a seed repeats them.

# Traffic is meant to survive these, but for the process or QP that they name. Each fabric adds
# HARSH, which cost connections, and UNPLUGS, which take the device away.
export MILD=(drop drop duplicate duplicate delay delay corrupt corrupt rnr rnr kill_load
	user_qp_error user_fail_wr cq_overrun)

# pick INDEX CHOICE...: sets PICKED by that die.
pick() {
	local choices=("${@:2}")

	PICKED=${choices[DICE[$1] % ${#choices[@]}]}
}

# strike RULE...: wait for the rule to be spent, or at least to have struck.
strike() {
	local tries rule

	inject "$@" || return
	for ((tries = 0; tries < 40; tries++)); do
		read -r rule <"$INJECT" || return 0
		pause 0.05
	done
	inject clear
	[[ $rule != *hits=0 ]]
}

strike_packets() {
	pick 0 '' only=requests only=replies
	strike "$@" "$PICKED" count=$((1 + DICE[1] % 8)) percent=$((20 + DICE[2] % 81)) seed="${DICE[3]}"
}

fault_drop() { strike_packets drop; }
fault_duplicate() { strike_packets duplicate; }
fault_delay() { strike_packets delay ms=$((1 + DICE[3] % 300)); }
fault_corrupt() { strike_packets corrupt; }
fault_rnr() { strike rnr count=$((1 + DICE[0] % 4)); }

fault_switch_link() {
	local direct

	read -r direct <"$DEVICE_DIR/sluice/direct"
	echo $((!direct)) >"$DEVICE_DIR/sluice/direct"
}

fault_kill_load() {
	pick 0 "${LOADS[@]}"
	load_status "$PICKED"
	kill -KILL "$LOAD_PID" 2>/dev/null
}

# on_user_qp COMMAND...: with the key that names the QP of the verbs or the XRC load.
on_user_qp() {
	pick 2 verbs xrc
	load_status "$PICKED"
	"$@" qp="$LOAD_QPN" 2>/dev/null
}

fault_fail_wr() {
	pick 0 loc-len loc-qp-op loc-prot bad-resp rem-inv-req rem-access rem-op retry-exc rnr-retry-exc
	strike fail-wr status="$PICKED" skip=$((DICE[1] % 4)) "$@"
}

fault_user_qp_error() { on_user_qp inject qp-error; }
fault_user_fail_wr() { on_user_qp fault_fail_wr; }

fault_cq_overrun() {
	local queues=(send recv)

	on_user_qp inject cq-overrun queue="${queues[DICE[0] % 2]}"
}

fault_kernel_qp_error() {
	local line qps=()

	while read -r line; do
		[[ ! $line =~ lqpn\ ([0-9]+).*comm\ \[ ]] || qps+=("${BASH_REMATCH[1]}")
	done < <(rdma resource show qp type RC state RTS)
	((${#qps[@]})) && pick 0 "${qps[@]}" && inject qp-error qp="$PICKED" 2>/dev/null
}

outage() { pause "$((DICE[0] % 2)).$((DICE[1] % 10))"; }

fault_port_down() { inject port-down && outage && inject port-up; }
fault_fatal() { inject fatal; }

fault_carrier_off() {
	ip link set "$GUEST_NETDEV" carrier off && outage && ip link set "$GUEST_NETDEV" carrier on
}

fault_interface_down() {
	ip link set "$GUEST_NETDEV" down && outage && ip link set "$GUEST_NETDEV" up
}

# It fails if the controller is already recovering from something else.
fault_nvme_reset() {
	local controllers=(/sys/class/nvme-fabrics/ctl/nvme*)

	{ echo 1 >"${controllers[0]}/reset_controller"; } 2>/dev/null
}

fault_cpu_offline() {
	local switch=/sys/devices/system/cpu/cpu1/online

	echo 0 >"$switch" && outage && echo 1 >"$switch"
}

fault_link_del() { rdma link del "$GUEST_DEVICE"; }
fault_rmmod() { rmmod sluice; }

fault_interface_del() {
	ip link del "$GUEST_NETDEV" && eventually test ! -e "$DEVICE_DIR" && interface_add
}
