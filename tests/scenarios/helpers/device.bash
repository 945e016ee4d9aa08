# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The guest's RDMA device, and the link that its traffic takes.

DEVICE_DIR=/sys/class/infiniband/${GUEST_DEVICE:-sluice0}
PORT_DIR=$DEVICE_DIR/ports/1

device_add() {
	rdma link add "$GUEST_DEVICE" type "$GUEST_DRIVER" netdev "$GUEST_NETDEV"
}

# use_device: for setup(). Makes the device if an earlier test removed it, and
# selects the link that LINK names.
use_device() {
	[[ -d $DEVICE_DIR ]] || device_add
	eventually port_is ACTIVE
	[[ $GUEST_DRIVER != sluice ]] || use_link "${LINK:-direct}"
}

# use_link direct|roce
use_link() {
	local -A setting=([direct]=1 [roce]=0)

	echo "${setting[$1]}" >"$DEVICE_DIR/sluice/direct"
	mark_traffic
}

# port_is STATE
port_is() {
	matches "$(<"$PORT_DIR/state")" ": $1\$"
}

# has_gid GID: in full, as in 0000:0000:0000:0000:0000:ffff:c000:0201.
has_gid() {
	grep -qsx "$1" "$PORT_DIR"/gids/?
}

# counter NAME
counter() {
	# The core answers from its cache until the next tick, even with a lifespan of 0.
	sleep 0.01
	echo "$(<"$PORT_DIR/hw_counters/$1")"
}

mark_traffic() {
	# The core would otherwise answer from a copy up to 10 ms old.
	echo 0 >"$PORT_DIR/hw_counters/lifespan"
	DIRECT_MARK=$(counter direct_bytes)
	WIRE_MARK=$(wire_bytes)
}

wire_bytes() {
	echo $(($(counter wire_tx_bytes) + $(counter wire_rx_bytes)))
}

# carried BYTES [direct|roce]: since mark_traffic, that link (by default LINK)
# moved at least so much, and the other moved nothing.
carried() {
	local direct=$(($(counter direct_bytes) - DIRECT_MARK)) wire=$(($(wire_bytes) - WIRE_MARK))

	if [[ ${2:-${LINK:-direct}} == direct ]]; then
		at_least "$direct" "$1" && equal "$wire" 0
	else
		at_least "$wire" "$1" && equal "$direct" 0
	fi
}

# no_connections: no RC QP is left on any device.
no_connections() {
	equal "$(rdma resource show qp type RC)" ''
}
