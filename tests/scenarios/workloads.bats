#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Stock software with its default settings, as docs/workloads.md describes it.
# slow-guest:
# slow-guest: --strict
# links: direct roce

load helpers

setup() {
	use_device
	export UCX_NET_DEVICES=$GUEST_DEVICE:1 UCX_TLS=rc_verbs,ud_verbs
}

teardown() {
	stop_server
	srp_stop
	nfs_stop
	nvme_disconnect
	[[ ! -d $NVMET/ports/2 ]] || { rm "$NVMET/ports/2/subsystems/$NQN" && rmdir "$NVMET/ports/2"; }
	nvme_unexport
	eventually no_connections
}

@test "SRP" {
	srp_export "$GUEST_ADDR"
	srp_login "$GUEST_ADDR"
	fio_verify "$SCSI_DISK" --io_size=1m
	carried $((6 << 20))
}

@test "NFS 3 and 4.2" {
	local version original=$BATS_TEST_TMPDIR/original

	head -c 3000001 /dev/urandom >"$original"
	nfs_export "$GUEST_ADDR"
	for version in 3 4.2; do
		nfs_mount "$GUEST_ADDR" "$version"
		cp "$original" "$NFS_MOUNT/$version"
		# Or the client's cache would answer.
		umount "$NFS_MOUNT"
		nfs_mount "$GUEST_ADDR" "$version"
		cmp "$original" "$NFS_MOUNT/$version"
		umount "$NFS_MOUNT"
	done
	carried $((4 * 3000001))
}

# path_is NUMBER STATE
path_is() {
	local paths=(/sys/block/nvme*c*n1)

	holds "${paths[$1]}/ana_state" "$2"
}

reads_on_path() {
	local paths=(/sys/block/nvme*c*n1) reads

	read -r reads _ <"${paths[$1]}/stat"
	echo "$reads"
}

@test "NVMe multipath follows the ANA states of two ports" {
	local ports=("$NVMET_PORT" "$NVMET/ports/2") from to reads

	nvme_load_target
	nvme_export "$GUEST_ADDR"
	mkdir "${ports[1]}"
	echo rdma >"${ports[1]}/addr_trtype"
	echo ipv6 >"${ports[1]}/addr_adrfam"
	echo "$GUEST_ADDR6" >"${ports[1]}/addr_traddr"
	echo 4420 >"${ports[1]}/addr_trsvcid"
	ln -s "$NVMET/subsystems/$NQN" "${ports[1]}/subsystems"
	nvme_connect "$GUEST_ADDR"
	nvme_connect "$GUEST_ADDR6"
	for from in 0 1; do
		to=$((1 - from))
		echo optimized >"${ports[to]}/ana_groups/1/ana_state"
		echo inaccessible >"${ports[from]}/ana_groups/1/ana_state"
		eventually path_is "$to" optimized
		eventually path_is "$from" inaccessible
		reads=$(reads_on_path "$to")
		fio_verify "$NVME_DISK" --io_size=1m
		at_least "$(reads_on_path "$to")" $((reads + 256))
	done
	carried $((12 << 20))
}

@test "rsockets" {
	local options=(-p 7471 -T verify -T blocking -S 100000 -C 4 -I 2)

	serve rstream -b "$GUEST_ADDR" "${options[@]}"
	eventually cm_listens 7471
	matches "$(timeout 120 rstream -s "$GUEST_ADDR" "${options[@]}")" custom
	served
	matches "$(</run/server.log)" custom
	carried $((16 * 100000))
}

# fabric ENDPOINT DOMAIN SIZE
fabric() {
	local pingpong=("${FI_PINGPONG[@]}" -e "$1" -d "$2" -S "$3")

	mark_traffic
	serve "${pingpong[@]}"
	eventually tcp_listens 47592
	timeout 120 "${pingpong[@]}" "$GUEST_ADDR"
	served
	carried $((10 * $3))
}

@test "libfabric's msg, rdm and dgram endpoints" {
	use_libfabric
	fabric msg "$GUEST_DEVICE" 65536
	fabric rdm "$GUEST_DEVICE" 300000
	fabric dgram "$GUEST_DEVICE-dgram" 1024
}

# with_paging COMMAND...: it must have pages brought in. An MR's own count goes with the MR.
with_paging() {
	probes_start "r:fetch sluice_paged_fetch pages=\$retval:s64"
	"$@"
	grep -q ' fetch: .* pages=[1-9]' "$TRACING/trace"
	probes_stop
}

@test "libfabric and UCX with on-demand paging" {
	use_libfabric
	export FI_VERBS_USE_ODP=1 UCX_IB_ODP_MAX_SIZE=inf
	with_paging fabric msg "$GUEST_DEVICE" 4194304
	with_paging both_ends ucx_perftest -p 18515 -t tag_bw -s 1048576 -n 200 -w 2 -B
}

@test "UCX's tagged messages" {
	both_ends ucx_perftest -p 18515 -t tag_bw -s 65536 -n 20 -w 2
	carried $((20 * 65536))
}
