# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# InfiniBand ports, their subnet manager, and IPoIB.

# ib_add DEVICE INTERFACE [PEER_ADDRESS]
ib_add() {
	modprobe ib_umad
	rdma link add "$1" type sluice-ib netdev "$2"
	[[ ! ${3:-} ]] || ib_plug "$1" "$3"
}

# ib_plug DEVICE ADDRESS|none
ib_plug() {
	echo "$2" >"/sys/class/infiniband/$1/sluice/peer"
}

# ib_read DEVICE FILE: from the folder of its port.
ib_read() {
	echo "$(<"/sys/class/infiniband/$1/ports/1/$2")"
}

# ib_is DEVICE STATE [PHYSICAL_STATE]
ib_is() {
	matches "$(ib_read "$1" state) $(ib_read "$1" phys_state)" ": $2 .: ${3:-LinkUp}\$"
}

# opensm_start DEVICE PARTITIONS [OPTION]...: it sweeps every second.
opensm_start() {
	local guid

	guid=$(<"/sys/class/infiniband/$1/node_guid")
	echo "$2" >/run/partitions.conf
	OSM_CACHE_DIR=/run OSM_TMP_DIR=/run opensm --guid "0x${guid//:/}" --sweep 1 \
		--Pconfig /run/partitions.conf --log_file /run/opensm.log "${@:3}" &>/run/opensm.out 3>&- &
	echo $! >/run/opensm.pid
	disown
}

opensm_stop() {
	[[ -e /run/opensm.pid ]] || return 0
	kill -KILL "$(</run/opensm.pid)" || true
	eventually has_ended "$(</run/opensm.pid)"
	rm /run/opensm.pid
}

# IPoIB's broadcast group as OpenSM makes it by default, and at an MTU of 4096.
export PARTITIONS_2K='Default=0x7fff, ipoib : ALL=full;'
export PARTITIONS_4K='Default=0x7fff, ipoib, mtu=5 : ALL=full;'

# ipoib_up INTERFACE NETWORK: host N of a pair gets 10.NETWORK.0.N and fd00:NETWORK::N.
ipoib_up() {
	configure here "link set $1 up" "address replace 10.$2.0.${GUEST_ADDR##*.}/24 dev $1" \
		"address replace fd00:$2::${GUEST_ADDR##*.}/64 dev $1"
}

# ipoib_mode datagram|connected [MTU]
ipoib_mode() {
	ip link set ib0 down
	echo "$1" >/sys/class/net/ib0/mode
	[[ ! ${2:-} ]] || ip link set ib0 mtu "$2"
	ipoib_up ib0 1
}

# Connected mode in both guests. An end that met the other in datagram mode would keep its MTU.
ipoib_connect() {
	peer ip link set ib0 down
	ipoib_mode connected 65520
	on_peer ipoib_mode connected 65520
}

# ipoib_join: in either guest of a pair, make the port mesh0 and its ib0.
ipoib_join() {
	modprobe ib_ipoib
	ib_add mesh0 "$GUEST_NETDEV" "$PEER_ADDR"
	ipoib_up ib0 1
}

# reaches ADDRESS [OPTION]...
reaches() {
	ping -c 1 -W 2 "${@:2}" "$1"
}

# tcp_carries ADDRESS: 4 MiB reach the second guest unchanged.
tcp_carries() {
	head -c 4M /dev/urandom >/run/sent
	serve_at peer sh -c 'socat -u TCP6-LISTEN:5001,reuseaddr - | cksum'
	on_peer eventually tcp_listens 5001
	timeout 120 socat -u /run/sent "TCP:$1:5001"
	served >/run/received
	holds /run/received "$(cksum </run/sent)"
}
