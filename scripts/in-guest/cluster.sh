# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# shellcheck disable=SC2154 # the settings that scripts/guest wrote
# What a guest needs to work with others: names, a fabric and MPI.

SWITCH=192.0.2.1:4793

name_nodes() {
	local number

	export GUEST_NODES=${guests[*]}
	echo "$guest" >/proc/sys/kernel/hostname
	{
		printf '%s localhost\n' 127.0.0.1 ::1
		for ((number = 1; number <= ${#guests[@]}; number++)); do
			echo "192.0.2.$number node$number"
			[[ $fabric != ib ]] || echo "203.0.113.$number node$number-ib"
		done
	} >/etc/hosts
}

# plug_into_switch NUMBER
plug_into_switch() {
	export GUEST_IB_DEVICE=mesh0 GUEST_IB_ADDR=203.0.113.$1
	modprobe -a rdma-link-sluice-ib ib_umad ib_ipoib
	rdma link add mesh0 type sluice-ib netdev eth0
	chmod 666 /dev/infiniband/uverbs*
	printf %s "$guest" >/sys/class/infiniband/mesh0/node_desc
	echo "$SWITCH" >/sys/class/infiniband/mesh0/sluice/peer
	printf '%s\n' "link set ib0 up" "address add $GUEST_IB_ADDR/24 dev ib0" | ip -batch -
}

start_switch() {
	echo 4194304 | tee /proc/sys/net/core/{r,w}mem_max >/dev/null
	setsid nice -n -10 sluice-switch --listen "$SWITCH" --allow 192.0.2.0/24 \
		&>/run/sluice-switch.log &
}

# Returns when every node answers over IPoIB.
start_subnet_manager() {
	local number

	echo 'Default=0x7fff, ipoib, mtu=5 : ALL=full;' >/run/partitions.conf
	until [[ $(</sys/class/infiniband/mesh0/ports/1/phys_state) == *LinkUp ]]; do
		sleep 0.2
	done
	OSM_CACHE_DIR=/run OSM_TMP_DIR=/run setsid opensm --Pconfig /run/partitions.conf \
		--log_file /run/opensm.log &>/run/opensm.out &
	until [[ $(</sys/class/net/ib0/carrier) == 1 ]]; do
		sleep 0.2
	done
	for ((number = 2; number <= ${#guests[@]}; number++)); do
		until busybox ping -c 1 -W 1 "203.0.113.$number" &>/dev/null; do
			sleep 0.2
		done
	done
}

# Debian's Open MPI would take TCP, and its packages' scripts have not made the usual names.
offer_mpi() {
	local program

	[[ -e /usr/bin/mpirun.openmpi ]] || return 0
	for program in mpirun mpiexec mpicc mpicxx mpic++ mpifort mpif90; do
		busybox ln -sf "$program.openmpi" "/usr/bin/$program"
	done
	printf '%s\n' "${guests[@]}" >/run/hostfile
	export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
	# Open MPI 4, and 5.
	export OMPI_MCA_orte_default_hostfile=/run/hostfile PRTE_MCA_prte_default_hostfile=/run/hostfile
	export OMPI_MCA_pml=ucx OMPI_MCA_osc=ucx OMPI_MCA_btl=self
	export UCX_NET_DEVICES=${GUEST_IB_DEVICE:-${GUEST_DEVICE:-}}:1 UCX_TLS=rc_verbs,ud_verbs,self
}

join_cluster() {
	mkdir /run/shared
	busybox mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000,cache=mmap cluster /run/shared
	busybox ln -sf "$ROOT/scripts/in-guest/ssh" /usr/bin/ssh
	offer_mpi
}
