# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# NVMe over Fabrics: one subsystem with one namespace, on one port.

NQN=nqn.2014-08.org.example:sluice
NVMET=/sys/kernel/config/nvmet
NVMET_PORT=$NVMET/ports/4420

# nvme_load_target [PARAMETER]...: the stock RDMA transport, with these parameters.
nvme_load_target() {
	[[ ! -d /sys/module/nvmet_rdma ]] || rmmod nvmet_rdma
	modprobe nvmet-rdma "$@"
}

# nvme_export ADDRESS [DISK [TRANSPORT]]: by default a RAM disk, over RDMA.
nvme_export() {
	local subsystem=$NVMET/subsystems/$NQN port=$NVMET_PORT family=ipv4

	[[ ${2:-} ]] || ram_disk
	[[ $1 != *:* ]] || family=ipv6
	mkdir "$subsystem" "$subsystem/namespaces/1" "$port"
	echo 1 >"$subsystem/attr_allow_any_host"
	echo "${2:-$RAM_DISK}" >"$subsystem/namespaces/1/device_path"
	echo 1 >"$subsystem/namespaces/1/enable"
	echo "${3:-rdma}" >"$port/addr_trtype"
	echo "$family" >"$port/addr_adrfam"
	echo "$1" >"$port/addr_traddr"
	echo 4420 >"$port/addr_trsvcid"
	ln -s "$subsystem" "$port/subsystems"
}

nvme_unexport() {
	[[ -d $NVMET/subsystems/$NQN ]] || return 0
	rm -f "$NVMET_PORT/subsystems/$NQN"
	rmdir "$NVMET_PORT" "$NVMET/subsystems/$NQN"{/namespaces/1,}
}

# nvme_discover ADDRESS
nvme_discover() {
	modprobe nvme-rdma
	nvme discover -t rdma -a "$1" -s 4420
}

# nvme_connect ADDRESS [OPTION]...: sets NVME_DISK.
nvme_connect() {
	modprobe nvme-rdma
	nvme connect -t rdma -a "$1" -s 4420 -n "$NQN" "${@:2}" &&
		eventually nvme_find_disk
}

nvme_find_disk() {
	local disk

	for disk in /sys/block/nvme*; do
		NVME_DISK=/dev/${disk##*/}
		[[ -b $NVME_DISK && $(<"$disk/device/subsysnqn") == "$NQN" ]] && return
	done
	return 1
}

nvme_disconnect() {
	local controller

	for controller in /sys/class/nvme-fabrics/ctl/nvme*; do
		[[ -d $controller && $(<"$controller/subsysnqn") == "$NQN" ]] || continue
		echo 1 >"$controller/delete_controller"
	done
}

# nvme_stop: for teardown().
nvme_stop() {
	nvme_disconnect
	nvme_unexport
	eventually no_connections
}
