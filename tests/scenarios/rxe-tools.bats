#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Stock programs against stock rxe in another guest: each side as server, over IPv4 and IPv6.
# slow-guest: --peer-driver rxe --cpus 1

load helpers

setup() {
	use_device
}

teardown() {
	stop_server
	capture_stop
	equal "$(counter icrc_errors) $(counter malformed_packets)" '0 0'
}

# four_ways COMMAND...: its last word is the option that takes a GID index.
four_ways() {
	local index

	for index in 1 2; do
		between here peer "$GUEST_ADDR" "$@" "$index"
		between peer here "$PEER_ADDR" "$@" "$index"
	done
}

# nvme_between TARGET HOST ADDRESS
nvme_between() {
	at "$1" nvme_load_target
	at "$1" nvme_export "$3"
	at "$2" nvme_visit "$3"
	at "$1" nvme_stop
}

@test "rping" {
	rping_between here peer "$GUEST_ADDR"
	rping_between here peer "$GUEST_ADDR6"
	rping_between peer here "$PEER_ADDR"
	rping_between peer here "$PEER_ADDR6"
	carried $((4 * 60000)) roce
}

@test "perftest's send, write, read and atomic" {
	local verb

	for verb in send write read; do
		four_ways "ib_${verb}_bw" -F -n 10 -u 18 -s 65536 -x
	done
	four_ways ib_atomic_bw -F -n 10 -u 18 -x
	carried $((12 * 10 * 65536)) roce
}

@test "UC and UD ping-pong" {
	four_ways ibv_uc_pingpong -n 5 -s 4097 -m 4096 -c -e -g
	four_ways ibv_ud_pingpong -n 5 -s 4096 -c -e -g
	carried $((8 * 10 * 4096)) roce
}

@test "NVMe over Fabrics" {
	nvme_between here peer "$GUEST_ADDR"
	nvme_between here peer "$GUEST_ADDR6"
	nvme_between peer here "$PEER_ADDR"
	nvme_between peer here "$PEER_ADDR6"
	carried $((4 * 6 << 20)) roce
}

@test "multicast" {
	local mckey=(mckey -m 239.1.2.3 -C 10 -S 1000)

	serve_at here "${mckey[@]}" -b "$GUEST_ADDR"
	eventually grep -q 030201EF /proc/net/igmp
	# It destroys its QP without waiting for its sends, so rxe's worker must have the CPU first.
	call_from peer chrt --idle 0 "${mckey[@]}" -b "$PEER_ADDR" -s
	carried 10000 roce
	not grep 030201EF /proc/net/igmp
}

@test "tshark decodes every packet sent, and scapy agrees with each IPv4 ICRC" {
	local file=$BATS_TEST_TMPDIR/sent.pcap sent decoded

	capture_start "$file"
	sent=$(counter wire_tx_packets)
	rping_between here peer "$GUEST_ADDR"
	between here peer "$GUEST_ADDR" size-sweep
	sent=$(($(counter wire_tx_packets) - sent))
	eventually captured "$file" "$sent"
	capture_stop

	decoded=$(tshark -n -r "$file" -Y 'infiniband.bth && !_ws.malformed' -T fields -e ip.version)
	at_least "$(wc -l <<<"$decoded")" "$sent"
	not captured "$file" $(($(wc -l <<<"$decoded") + 1))
	equal "$("$BATS_TEST_DIRNAME/../network/check-icrc" "$file")" "$(grep -c 4 <<<"$decoded") agree"
}
