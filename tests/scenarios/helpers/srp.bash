# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# SRP over the connection manager: LIO as the target, ib_srp as the initiator.

SRP_TARGETS=/sys/kernel/config/target/srpt
SRP_PORT=5555

# srp_export INITIATOR_ADDRESS
srp_export() {
	local gid group

	lio_store
	modprobe ib_srpt
	gid=$(<"$PORT_DIR/gids/0")
	group=$SRP_TARGETS/${gid:20}/tpgt_1
	mkdir -p "$group/lun/lun_0" "$group/acls/$1/lun_0"
	echo "$SRP_PORT" >"$SRP_TARGETS/discovery_auth/rdma_cm_port"
	ln -s "$LIO_STORE" "$group/lun/lun_0"
	ln -s "$group/lun/lun_0" "$group/acls/$1/lun_0/lun"
	echo 1 >"$group/enable"
}

# srp_login ADDRESS: sets SCSI_DISK.
srp_login() {
	local guid

	modprobe -a ib_srp sd_mod
	guid=$(tr -d : </sys/module/ib_srpt/parameters/srpt_service_guid)
	echo "id_ext=$guid,ioc_guid=$guid,dest=$1:$SRP_PORT" \
		>"/sys/class/infiniband_srp/srp-$GUEST_DEVICE-1/add_target"
	eventually srp_find_disk
}

srp_find_disk() {
	local disks=(/sys/class/srp_host/host*/device/target*/*/block/sd*)

	SCSI_DISK=/dev/${disks[0]##*/}
	[[ -b $SCSI_DISK ]]
}

# srp_stop: for teardown().
srp_stop() {
	local port groups=("$SRP_TARGETS"/*/tpgt_1)

	[[ -d ${groups[0]} ]] || return 0
	for port in /sys/class/srp_remote_ports/*; do
		[[ ! -d $port ]] || echo 1 >"$port/delete"
	done
	eventually no_connections
	echo 0 >"${groups[0]}/enable"
	echo 0 >"$SRP_TARGETS/discovery_auth/rdma_cm_port"
	rm -f "${groups[0]}"/{acls/*/lun_0/lun,lun/lun_0/disk}
	rmdir "${groups[0]}"/{acls/*/lun_0,acls/*,lun/lun_0,} "${groups[0]%/*}" "$SRP_TARGETS" \
		"$LIO_STORE"
	modprobe -r ib_srp ib_srpt
}
