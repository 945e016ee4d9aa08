#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# XRC's packets between two guests.
# slow-guest: --pair --cpus 1

load helpers

setup() {
	use_device
	echo 0 >"$DEVICE_DIR/sluice/gso"
}

teardown() {
	stop_server
	capture_stop
	equal "$(counter icrc_errors) $(counter malformed_packets)" '0 0'
}

@test "tshark decodes a capture, and scapy agrees with each IPv4 ICRC" {
	local file=$BATS_TEST_TMPDIR/sent.pcap sent

	capture_start "$file"
	sent=$(counter wire_tx_packets)
	between here peer "$GUEST_ADDR" xrc-sweep
	sent=$(($(counter wire_tx_packets) - sent))
	eventually captured "$file" "$sent"
	capture_stop

	# It takes all that follows the BTH of XRC for one field.
	tshark -n -r "$file" -Y '!_ws.malformed' -T fields -e ip.version -e infiniband.bth.opcode \
		-e infiniband.vendor >"$file.txt"
	not captured "$file" $(($(wc -l <"$file.txt") + 1))
	equal "$(cut -f 2 "$file.txt" | sort -nu | xargs)" \
		'160 161 162 164 166 167 169 171 172 173 174 175 176 177 178 179 180'
	# All requests, which are those outside 173 to 178, name one of the peer's two SRQs.
	matches "$(awk '$2 < 173 || $2 > 178 { print substr($3, 1, 8) }' "$file.txt" | sort -u | xargs)" \
		'^(0000[0-9a-f]{4} ?){2}$'
	equal "$("$BATS_TEST_DIRNAME/../network/check-icrc" "$file")" "$(grep -c ^4 "$file.txt") agree"
}

@test "data is verified at 1% loss each way" {
	local place before

	for place in here peer; do
		at "$place" tc qdisc add dev "$GUEST_NETDEV" root netem loss 1%
	done
	before=$(counter retransmits)
	matches "$(between here peer "$GUEST_ADDR" xrc-sweep)" '24 rounds verified$'
	matches "$(between peer here "$PEER_ADDR" xrc-sweep)" '24 rounds verified$'
	at_least "$(counter retransmits)" $((before + 1))
}
