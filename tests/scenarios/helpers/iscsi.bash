# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# iSER: LIO as the target, open-iscsi as the initiator.

IQN=iqn.2014-08.org.example:sluice
LIO_STORE=/sys/kernel/config/target/core/iblock_0/disk
ISCSI_GROUP=/sys/kernel/config/target/iscsi/$IQN/tpgt_1

# lio_store: make the RAM disk a LIO backing store.
lio_store() {
	ram_disk
	modprobe target_core_iblock
	mkdir -p "$LIO_STORE"
	echo "udev_path=$RAM_DISK" >"$LIO_STORE/control"
	echo 1 >"$LIO_STORE/enable"
}

# iser_export ADDRESS
iser_export() {
	lio_store
	modprobe -a iscsi_target_mod ib_isert
	mkdir -p "$ISCSI_GROUP/lun/lun_0" "$ISCSI_GROUP/np/$1:3260"
	ln -s "$LIO_STORE" "$ISCSI_GROUP/lun/lun_0"
	echo 1 >"$ISCSI_GROUP/np/$1:3260/iser"
	echo 0 >"$ISCSI_GROUP/attrib/authentication"
	echo 1 >"$ISCSI_GROUP/attrib/generate_node_acls"
	echo 0 >"$ISCSI_GROUP/attrib/demo_mode_write_protect"
	echo 1 >"$ISCSI_GROUP/enable"
}

iser_unexport() {
	[[ -d $ISCSI_GROUP ]] || return 0
	echo 0 >"$ISCSI_GROUP/enable"
	rm "$ISCSI_GROUP/lun/lun_0/disk"
	rmdir "$ISCSI_GROUP"/{np/*,lun/lun_0,} "${ISCSI_GROUP%/*}" "$LIO_STORE"
}

iscsid_start() {
	modprobe -a ib_iser sd_mod
	mkdir -p /etc/iscsi /run/lock/iscsi
	echo "InitiatorName=$IQN-host" >/etc/iscsi/initiatorname.iscsi
	# On its way out, iscsid signals its whole process group.
	setsid iscsid --foreground &>/run/iscsid.log 3>&- &
	ISCSID=$!
	eventually grep -q @ISCSIADM /proc/net/unix
}

# iser_record ADDRESS: tell the initiator of the target.
iser_record() {
	iscsiadm -m node -T "$IQN" -p "$1:3260" -I iser -o new
}

# iser_login: sets SCSI_DISK.
iser_login() {
	iscsiadm -m node -T "$IQN" -I iser --login
	eventually iser_find_disk
}

iser_find_disk() {
	local disks=(/sys/class/iscsi_session/session*/device/target*/*/block/sd*)

	SCSI_DISK=/dev/${disks[0]##*/}
	[[ -b $SCSI_DISK ]]
}

iser_logout() {
	iscsiadm -m node -T "$IQN" -I iser --logout
}

# iser_stop: for teardown().
iser_stop() {
	if [[ ${ISCSID:-} ]]; then
		! compgen -G '/sys/class/iscsi_session/*' >/dev/null || iser_logout
		# A login goes to every portal on record, so the next test must find none.
		! iscsiadm -m node -T "$IQN" &>/dev/null || iscsiadm -m node -T "$IQN" -o delete
		kill "$ISCSID"
		wait "$ISCSID" || true
		ISCSID=
	fi
	iser_unexport
	eventually no_connections
}

# tcp_opens: how many TCP connections this guest has begun.
tcp_opens() {
	awk '$1 == "Tcp:" { opens = $6 } END { print opens }' /proc/net/snmp
}
