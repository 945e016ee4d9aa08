#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Verified NVMe I/O through a bad network. Both directions cross the loopback interface.
# slow-guest:

load helpers

setup_file() {
	LINK=roce use_device
	nvme_load_target
	nvme_export "$GUEST_ADDR"
	nvme_connect "$GUEST_ADDR" --keep-alive-tmo=60
	export NVME_DISK
}

teardown_file() {
	nvme_stop
}

teardown() {
	tc qdisc del dev lo root
	echo 1 >"$DEVICE_DIR/sluice/gso"
}

# survives COUNTER QDISC...: with aggregates and without, no QP fails, and the counter rises.
survives() {
	local gso before failures

	before=$(counter "$1")
	failures=$(counter qp_errors)
	tc qdisc add dev lo root "${@:2}"
	for gso in 0 1; do
		echo "$gso" >"$DEVICE_DIR/sluice/gso"
		fio_verify "$NVME_DISK" --io_size=1m
	done
	at_least "$(counter "$1")" $((before + 1))
	equal "$(counter qp_errors)" "$failures"
}

@test "1% loss" {
	survives seq_naks_sent netem loss 1%
}

@test "5% loss" {
	survives seq_naks_sent netem loss 5%
}

@test "reordering" {
	survives seq_naks_sent netem delay 1ms reorder 10%
}

@test "duplication" {
	survives duplicate_requests netem duplicate 10%
}

@test "corruption" {
	survives icrc_errors netem corrupt 5%
}

@test "ECN marks" {
	survives cnps_received netem loss 10% ecn
}

@test "a slow link with a short queue" {
	survives tx_pauses tbf rate 50mbit burst 16k limit 64k
}
