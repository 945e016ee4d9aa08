#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# T10 protection information between two guests, on a wire that loses packets.
# slow-guest: --pair

load helpers

setup() {
	pi_device 1
	use_device
	on_peer eval 'pi_device 1; use_device'
}

teardown() {
	tc qdisc del dev "$GUEST_NETDEV" root || true
	peer tc qdisc del dev "$GUEST_NETDEV" root || true
	nvme_disconnect
	on_peer pi_stop
	pi_device 0
	on_peer pi_device 0
}

@test "fio verifies protected I/O to nvmet-sluice with 1% loss each way" {
	# Without GSO it is single packets that are lost, so resending starts inside blocks.
	local lose="echo 0 >$DEVICE_DIR/sluice/gso; tc qdisc add dev $GUEST_NETDEV root netem loss 1%"

	# shellcheck disable=SC2016 # the peer's shell expands these
	on_peer eval 'pi_scsi_disk; pi_load_target sluice; pi_export "$GUEST_ADDR" "$PI_DISK"'
	nvme_connect "$PEER_ADDR"
	pi_format_is "$NVME_DISK" T10-DIF-TYPE1-CRC
	eval "$lose"
	on_peer eval "$lose"
	LINK=roce pi_verify "$NVME_DISK"
	at_least $(($(counter retransmits) + $(on_peer counter retransmits))) 1
	equal "$(on_peer counter pi_errors)" 0
	equal "$(counter qp_errors) $(on_peer counter qp_errors)" '0 0'
}
