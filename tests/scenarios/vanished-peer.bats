# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A peer in another namespace falls silent, without closing anything.
# slow-guest: --kernel debug

load helpers

setup() {
	use_device
	ip netns add far
	ip link add near0 up type veth peer far0 netns far
	ip address add 203.0.113.1/24 dev near0
	ip -n far address add 203.0.113.2/24 dev far0
	ip -n far link set far0 up
	rdma link add near type sluice netdev near0
	ip netns exec far rdma link add far type sluice netdev far0
}

teardown() {
	stop_server
	ip link del near0
	ip netns del far
	eventually test ! -e /sys/class/infiniband/near -a ! -e /sys/class/infiniband/far
}

peer_listens() {
	[[ $(ip netns exec far ss -Hltn sport 18515) ]]
}

is_sending() {
	at_least "$(PORT_DIR=/sys/class/infiniband/near/ports/1 counter wire_rx_packets)" 20
}

@test "a sender gets its error, and the silent peer's device can be removed under it" {
	local client writes=(ib_write_bw -F -x 1 -s 4096 -t 4 -u 16 -D 1000)

	serve ip netns exec far "${writes[@]}" -d far
	eventually peer_listens
	timeout 120 "${writes[@]}" -d near 203.0.113.2 >/run/client.log 2>&1 3>&- &
	client=$!
	eventually is_sending

	ip -n far address flush dev far0
	not wait "$client"
	matches "$(</run/client.log)" 'Failed status 12'
	rdma link del far
	rdma link del near
}
