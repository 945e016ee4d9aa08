#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Two InfiniBand ports of one host, with OpenSM and the stock diagnostics.
# guest:
# slow-guest: --kernel debug
# slow-guest: --kernel 6.1
# slow-guest: --kernel newest

load helpers

PARTITIONS='Default=0x7fff : ALL=full; One=0x1 : ALL=full; Two=0x2 : ALL=limited;'

setup_file() {
	cable here here
	configure here 'link set end1 up' 'link set end2 up' \
		'address add 203.0.113.1/24 dev end1' 'address add 203.0.113.2/24 dev end2' \
		'address add 2001:db8:1::1/64 dev end1 nodad' 'address add 2001:db8:1::2/64 dev end2 nodad'
	ib_add near end1 203.0.113.2
	ib_add far end2 203.0.113.1
	opensm_start near "$PARTITIONS" --lmc 1
}

teardown_file() {
	opensm_stop
	unplug end1
}

both_are() {
	eventually ib_is near "$@"
	eventually ib_is far "$@"
}

setup() {
	both_are ACTIVE
	FAR_LID=$(($(ib_read far lid)))
}

@test "the stock diagnostics see both ports" {
	matches "$(ibstat far)" "State: Active.*Rate: 40.*Base lid: $FAR_LID.*LMC: 1.*InfiniBand"
	echo 'the far end' >/sys/class/infiniband/far/node_desc
	matches "$(ibnetdiscover -C near)" "Ca	1 .*the far end.* lid $FAR_LID .*4xQDR"
	matches "$(smpquery -C near portinfo "$FAR_LID")" 'LinkState:\.*Active.*NeighborMTU:\.*4096'
	matches "$(smpquery -C near -D nodeinfo 0,1)" 'NodeType:\.*Channel Adapter.*PartCap:\.*32'
	matches "$(smpquery -C far pkeys "$FAR_LID")" '0xffff .*0x8001'
	matches "$(sminfo -C far)" SMINFO_MASTER
	not smpquery -C near switchinfo "$FAR_LID"

	serve ibping -C far -S
	eventually ibping_answers
	stop_server
}

ibping_answers() {
	matches "$(ibping -C near -c 1 "$FAR_LID")" ' 1 received'
}

@test "port counters count, and can be reset" {
	matches "$(perfquery -C near -x "$FAR_LID")" 'PortRcvData:\.*[1-9].*PortXmitPkts:\.*[1-9]'
	counts icrc icrc_errors
	matches "$(perfquery -C near -r "$FAR_LID")" 'PortRcvErrors:\.*1[^0-9]'
	equal "$(ib_read far counters/port_rcv_errors)" 0
}

@test "LIDs, GRHs, partitions and multicast behave" {
	GUEST_DEVICE=near FAR_DEVICE=far infiniband-checks --gtest_brief=1
}

# counts FLAW COUNTER [SOURCE]
counts() {
	local before

	before=$(statistic far "$2")
	"$BATS_TEST_DIRNAME/../infiniband/send-datagram" "${3:-203.0.113.1}" 203.0.113.2 "$FAR_LID" "$1"
	eventually rose_by_one "$2" "$before"
}

rose_by_one() {
	equal "$(statistic far "$1")" $(($2 + 1))
}

@test "the documented format is understood, and strangers and damage are counted" {
	counts good no_qp_drops
	counts good address_errors "$GUEST_ADDR"
	counts port address_errors
	counts short-mad malformed_packets
	counts version malformed_packets
	counts length malformed_packets
}

@test "a bad peer is refused and changes nothing, and an interface takes one port of each kind" {
	local address

	for address in '' peer 203.0.113 203.0.113.256 '203.0.113.2 x' 0.0.0.0 224.0.0.1 127.0.0.1 \
		:: ff02::1 203.0.113.1 2001:db8:1::1 203.0.113.1:4792 203.0.113.2:{,0,+1,65536,1x} :1 '[' '[]:1' \
		'[2001:db8:1::2]' '[2001:db8:1::2:1' '[::1]:1' 127.0.0.1:4793; do
		not ib_plug near "$address"
	done
	holds /sys/class/infiniband/near/sluice/peer 203.0.113.2
	ib_is near ACTIVE
	not rdma link add again type sluice-ib netdev end1
	rdma link add beside type sluice netdev end1
	rdma link del beside
}

@test "the physical state follows the cable, the interface and a manager, over IPv6 too" {
	local downs

	downs=$(ib_read near counters/link_downed)
	ib_plug far none
	holds /sys/class/infiniband/far/sluice/peer none
	both_are DOWN Polling
	equal "$(ib_read near counters/link_downed)" $((downs + 1))
	ib_plug near 2001:db8:1::2
	ib_plug far 2001:db8:1::1
	both_are ACTIVE
	GUEST_DEVICE=near FAR_DEVICE=far infiniband-checks --gtest_brief=1 '--gtest_filter=*Cable*'

	ip link set end2 down
	both_are DOWN Polling
	configure here 'link set end2 up' 'address add 2001:db8:1::2/64 dev end2 nodad'
	both_are ACTIVE

	ibportstate -C far -P 1 -D 0 1 disable
	ib_is far DOWN Disabled
	eventually ib_is near DOWN Polling
	"$BATS_TEST_DIRNAME/../infiniband/enable-port" far
	both_are ACTIVE
}

@test "an M_Key keeps out a manager that lacks it, until its lease runs out" {
	opensm_stop
	ibportstate -C near -D 0,1 1 mkey 0x5ec mkeyprot 2 mkeylease 0
	not smpquery -C near -t 200 -D portinfo 0,1
	matches "$(smpquery -C near -y 0x5ec -D portinfo 0,1)" 'MkeyViolations:\.*[1-9]'

	ibportstate -C near -y 0x5ec -D 0,1 1 mkeylease 1
	eventually smpquery -C near -t 200 -D portinfo 0,1
	matches "$(smpquery -C near -K -D portinfo 0,1)" 'Mkey:\.*0x0*5ec'
}
