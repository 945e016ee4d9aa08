# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A server and a client in different places. A place is 'here', 'peer' for the
# second guest, or the name of a network namespace.

# entrance PLACE: sets ENTER to the words that run a program there.
entrance() {
	case $1 in
	here) ENTER=(env) ;;
	peer) ENTER=(peer) ;;
	*) ENTER=(ip netns exec "$1") ;;
	esac
}

# at PLACE COMMAND...: run a helper or a program there.
at() {
	if [[ $1 == here ]]; then
		"${@:2}"
	else
		entrance "$1"
		# shellcheck disable=SC2016 # the other shell expands these
		"${ENTER[@]}" bash -ec '. "$0"; "$@"' "$HELPERS.bash" "${@:2}"
	fi
}

# serve_at PLACE COMMAND...
serve_at() {
	entrance "$1"
	serve "${ENTER[@]}" timeout 120 "${@:2}"
}

# call_from PLACE COMMAND...: run the client, then collect the server.
call_from() {
	entrance "$1"
	if "${ENTER[@]}" timeout 120 "${@:2}"; then
		served
	else
		stop_server
		fail "the client failed: ${*:2}"
	fi
}

# between SERVER CLIENT ADDRESS COMMAND...: like both_ends.
between() {
	serve_at "$1" "${@:4}"
	at "$1" eventually tcp_listens 18515 &&
		call_from "$2" "${@:4}" "$3"
}

# rping_between SERVER CLIENT ADDRESS [CLIENT_OPTION]...
rping_between() {
	local rping=(rping -V -C 3 -S 10000 -p 7174 -a "$3")

	serve_at "$1" "${rping[@]}" -s
	at "$1" eventually cm_listens 7174 &&
		call_from "$2" "${rping[@]}" -c "${@:4}"
}

# statistic DEVICE NAME: unlike 'counter', this works in any namespace.
statistic() {
	[[ $(rdma statistic show link "$1/1") =~ \ $2\ ([0-9]+) ]] && echo "${BASH_REMATCH[1]}"
}

# is_active DEVICE
is_active() {
	matches "$(rdma link show "$1/1")" 'state ACTIVE'
}

# configure PLACE LINE...: commands for ip.
configure() {
	local options=()

	[[ $1 == here ]] || options=(-n "$1")
	printf '%s\n' "${@:2}" | ip "${options[@]}" -batch -
}

# cable PLACE PLACE: join them by a veth pair, end1 and end2. Each namespace is made.
cable() {
	local place namespaces=()

	for place; do
		if [[ $place == here ]]; then
			namespaces+=($$)
		else
			ip netns add "$place"
			namespaces+=("$place")
		fi
	done
	ip link add end1 netns "${namespaces[0]}" type veth peer end2 netns "${namespaces[1]}"
}

# plug PLACE INTERFACE NUMBER [DEVICE_INTERFACE]: give the interface 203.0.113.NUMBER
# and 2001:db8:1::NUMBER, and make the device devNUMBER.
plug() {
	configure "$1" "link set lo up" "link set $2 up" "address add 203.0.113.$3/24 dev $2" \
		"address add 2001:db8:1::$3/64 dev $2 nodad"
	entrance "$1"
	"${ENTER[@]}" rdma link add "dev$3" type sluice netdev "${4:-$2}"
}

# unplug [INTERFACE]...: for teardown(). Removes these, and every namespace.
unplug() {
	local interface

	stop_server
	for interface; do
		[[ ! -e /sys/class/net/$interface ]] || ip link del "$interface"
	done
	ip -all netns del
	eventually sluice_devices_at_most 1
}

# Counts those of every namespace.
sluice_devices_at_most() {
	local parents=(/sys/devices/sluice/link*)

	[[ ! -e ${parents[0]} ]] || at_least "$1" "${#parents[@]}"
}

# nvme_visit ADDRESS: connect, verify 3 MiB, and disconnect.
nvme_visit() {
	nvme_connect "$1" --queue-size=32
	fio_verify "$NVME_DISK" --io_size=1m
	nvme_disconnect
}

# capture_start FILE: record the RoCE packets that this guest sends.
capture_start() {
	dumpcap -q -P -B 32 -i eth0 -w "$1" \
		-f "udp port 4791 and (src $GUEST_ADDR or src $GUEST_ADDR6)" 3>&- &
	CAPTURE=$!
	eventually test -s "$1"
}

# The file does not change afterwards, so that several readers see the same packets.
capture_stop() {
	[[ ${CAPTURE:-} ]] || return 0
	kill "$CAPTURE"
	wait "$CAPTURE"
	CAPTURE=
}

# captured FILE COUNT
captured() {
	at_least "$(capinfos -Trc "$1" | cut -f 2)" "$2"
}
