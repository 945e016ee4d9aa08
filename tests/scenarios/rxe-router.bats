#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# sluice, in a namespace, reaches stock rxe in another guest through a narrow router: this guest.
# slow-guest: --peer-driver rxe --cpus 1

load helpers

setup_file() {
	cable here far
	configure here 'link set end1 up' 'address add 203.0.113.1/24 dev end1'
	plug far end2 2
	configure far 'route add default via 203.0.113.1'
	peer ip route add 203.0.113.0/24 via "$GUEST_ADDR"
	echo 1 >/proc/sys/net/ipv4/ip_forward
}

teardown_file() {
	echo 0 >/proc/sys/net/ipv4/ip_forward
	peer ip route del 203.0.113.0/24
	unplug end1
}

teardown() {
	stop_server
	tc qdisc del dev end1 root || tc qdisc del dev "$GUEST_NETDEV" root || true
}

# crosses read|write QPS INTERFACE: the data leaves the router there, and little of it is wasted.
# An emulated rxe would not fill a faster link.
crosses() {
	local needed=$(($2 * 5 * 256)) perftest=("ib_$1_bw" -F -x 1 -m 1024 -s 262144 -n 5 -q "$2" -u 16)

	tc qdisc add dev "$3" root tbf rate 25mbit burst 16k limit 256k
	serve_at peer "${perftest[@]}"
	at peer eventually tcp_listens 18515
	call_from far "${perftest[@]}" -d dev2 "$PEER_ADDR"
	matches "$(tc -s qdisc show dev "$3")" ' ([0-9]+) pkt \(dropped ([0-9]+)'
	tc qdisc del dev "$3" root
	at_least "${BASH_REMATCH[1]}" "$needed"
	at_least "${BASH_REMATCH[2]}" 1
	at_least $((needed * 3 / 2)) $((BASH_REMATCH[1] + BASH_REMATCH[2]))
	equal "$(statistic dev2 qp_errors)" 0
}

@test "READs from rxe keep to the router's queue" {
	crosses read 8 end1
	crosses read 32 end1
}

@test "so do WRITEs to it" {
	crosses write 8 "$GUEST_NETDEV"
}
