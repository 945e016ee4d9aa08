# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# NFS over RDMA: the kernel's server and client, with a tmpfs between them.

NFS_EXPORT=/run/nfs-export
NFS_MOUNT=/run/nfs-mount

# nfs_export CLIENT_ADDRESS
nfs_export() {
	modprobe -a nfsd rpcrdma nfsv3 nfsv4
	mkdir -p "$NFS_EXPORT" "$NFS_MOUNT" /var/lib/nfs/v4recovery /run/rpcbind
	touch /var/lib/nfs/{etab,rmtab}
	grep -q ^_rpc: /etc/passwd || echo _rpc:x:199:65534::/run/rpcbind:/bin/false >>/etc/passwd
	mount -t tmpfs export "$NFS_EXPORT"
	mount -t nfsd nfsd /proc/fs/nfsd
	rpcbind -f 3>&- &
	NFS_DAEMONS=($!)
	eventually tcp_listens 111
	exportfs -i -o rw,insecure,no_root_squash,fsid=0 "$1:$NFS_EXPORT"
	rpc.mountd --foreground --port 20048 3>&- &
	NFS_DAEMONS+=($!)
	eventually tcp_listens 20048
	rpc.nfsd --rdma=20049 2
	echo Y >/proc/fs/nfsd/v4_end_grace
}

# nfs_mount ADDRESS VERSION
nfs_mount() {
	local path=/

	[[ $2 != 3 ]] || path=$NFS_EXPORT
	mount -t nfs -o "vers=$2,proto=rdma,port=20049,nolock" "$1:$path" "$NFS_MOUNT"
}

# nfs_stop: for teardown().
nfs_stop() {
	[[ ${NFS_DAEMONS:-} ]] || return 0
	! mountpoint -q "$NFS_MOUNT" || umount -f "$NFS_MOUNT"
	rpc.nfsd 0
	exportfs -au
	kill "${NFS_DAEMONS[@]}"
	wait "${NFS_DAEMONS[@]}" || true
	exportfs -f
	eventually umount "$NFS_EXPORT"
	umount /proc/fs/nfsd
}
