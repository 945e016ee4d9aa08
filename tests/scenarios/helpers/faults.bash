# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Injecting faults, and finding what they leave behind.

INJECT=/sys/kernel/debug/sluice/${GUEST_DEVICE:-sluice0}/inject

# inject ACTION [KEY=VALUE]...
inject() {
	echo "$*" >"$INJECT"
}

# interface_add: make a lone guest's interface anew, after a test has deleted it.
interface_add() {
	ip -batch - <<-END
		link add $GUEST_NETDEV mtu 9000 up type dummy
		address add $GUEST_ADDR/24 dev $GUEST_NETDEV
		address add $GUEST_ADDR6/64 dev $GUEST_NETDEV
	END
}

# rdma_resources: how many objects of each kind the device has. The core keeps
# pooled CQs until their device goes, so those are left out.
rdma_resources() {
	local summary

	summary=$(rdma resource show "$GUEST_DEVICE")
	[[ $summary =~ (pd .*)cq\ [0-9]+\ (.*) ]]
	echo "${BASH_REMATCH[1]}${BASH_REMATCH[2]}user-cq $(rdma resource show cq | grep -c ' pid ')"
}

# rdma_resources_are TEXT
rdma_resources_are() {
	equal "$(rdma_resources)" "$1"
}

# no_leaks: needs kmemleak=on. It reports an object that is five seconds old and
# was unchanged between two scans.
no_leaks() {
	local kmemleak=/sys/kernel/debug/kmemleak

	echo scan >"$kmemleak"
	sleep 6
	echo scan >"$kmemleak"
	holds "$kmemleak" ''
}
