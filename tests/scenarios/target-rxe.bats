#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# nvmet-sluice on a device that is not sluice.
# guest: --driver rxe --cpus 1

load helpers

setup() {
	use_device
	target_start "$GUEST_ADDR" idle_timeout=1
}

teardown() {
	target_stop
}

@test "fio verifies I/O, with remote invalidation and an RNR timer of 0.64 ms" {
	modprobe nvme-rdma
	probes_start "p:response nvme_rdma_recv_done" "p:invalidation nvme_rdma_inv_rkey_done" \
		"p:timer rdma_set_min_rnr_timer code=\$arg2:u8"
	nvme_connect "$GUEST_ADDR"
	equal "$(grep -c ' timer: .* code=12$' "$TRACING/trace")" $(($(nproc) + 1))
	fio_verify "$NVME_DISK"
	# The host never had to invalidate a key itself.
	matches "$(<"$TRACING/kprobe_profile")" 'response +[1-9][0-9]{2,} .*invalidation +0 '
	probes_stop
}

@test "resets leave the pool whole, and a port with PI is refused" {
	start_steady_host
	# Not both at once: an RNR NAK makes rxe repeat a registration, and fail the host's QP.
	abandon_writes
	reset_writer 2
	eventually target_at_rest 3
	steady_host_works

	not target_set_port param_pi_enable 1
	matches "$(dmesg)" 'has no T10-PI for param_pi_enable'
}
