#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Open MPI over UCX, across two guests.
# slow-guest: --pair --cpus 1

load helpers

@test "an all-reduce gives the right sums on both ranks" {
	local programs=$BATS_TEST_DIRNAME/../network printed

	use_device
	peer hostname second
	printed=$(timeout 250 mpirun.openmpi --allow-run-as-root --host "localhost,$PEER_ADDR" \
		--mca plm_rsh_agent "$programs/peer-shell" --mca pml ucx --mca btl self \
		-x UCX_NET_DEVICES=sluice0:1 -x UCX_TLS=rc_verbs,ud_verbs,self "$programs/all-reduce")
	matches "$printed" 'verified on guest'
	matches "$printed" 'verified on second'
	# UCX also sends a little to itself, on the direct link.
	at_least $(($(wire_bytes) - WIRE_MARK)) $((2 * 8 * 100000))
}
