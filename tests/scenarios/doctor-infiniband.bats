#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# sluicectl on an InfiniBand port, from the first 'rdma link add' to a working fabric.
# slow-guest:
# slow-guest: --kernel 6.1

load helpers

setup() {
	use_device
	rdma link del "$GUEST_DEVICE"
	cable here here
	configure here 'link set end1 mtu 300 up' 'link set end2 up' 'address add 203.0.113.2/24 dev end2'
	ib_add near end1
	ib_add far end2
	# shellcheck disable=SC2034 # the helpers run it
	DOCTOR=(sluicectl doctor near)
}

teardown() {
	opensm_stop
	[[ ! -d /sys/module/rdma_rxe ]] || rmmod rdma_rxe
	unplug end1
	device_add
}

near_in_json() {
	sluicectl status --json near | jq -r '.devices[] |
		[.state, (.addresses | length), (.infiniband | .peer, .lid, .sm_lid, .gid)] | map(tostring) | join(" ")'
}

@test "each missing step is named with its cure, and neither rxe nor a small MTU is a fault" {
	modprobe rdma_rxe
	matches "$(sluicectl status near)" '^near: down on end1.*no peer.*no subnet manager'
	matches "$(near_in_json)" '^down 0 null 0 0 fe80:'

	diagnosed link 'end1 has no IPv4 address'
	eval "${MEND/ADDRESS\/PREFIX/203.0.113.1/24}"
	diagnosed link 'the port has no peer'
	eval "${MEND/ADDRESS/203.0.113.2}"
	diagnosed link 'the peer 203.0.113.2 does not answer.*port 4792'
	MEND=${MEND/DEVICE/far}
	eval "${MEND/ADDRESS/203.0.113.1}"
	eventually diagnosed link 'the peer answers, but no subnet manager'
	eval "$MEND --pidfile /run/opensm.pid 3>&-"
	eventually healthy
	matches "$REPORT" "has UDP port 4792.*LID $(($(ib_read near lid))), .*MTU 300, so large packets"
	equal "$(near_in_json)" \
		"active 0 203.0.113.2 $(($(ib_read near lid))) $(($(ib_read near sm_lid))) $(ib_read near gids/0)"
	matches "$(sluicectl status near)" '^near: active.*peer 203.0.113.2.*LID +[1-9].*GID 0 +fe80:'

	opensm_stop
	sluicectl inject near port-down
	diagnosed link 'an injected fault'
	eval "$MEND"
	eventually ib_is near INIT
	ibportstate -C near -D 0 1 disable
	diagnosed link 'a manager has disabled the port'
	eval "$MEND"
	eventually ib_is near INIT
	ip link set end2 down
	eventually diagnosed link 'end1 has no carrier'
}
