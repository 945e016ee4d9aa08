# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# The Ethernets between guests. Each has a socket to the first, whose QEMU is the hub.

# ethernet_options DIR NUMBER COUNT: QEMU's arguments for that one of COUNT guests, one on a
# line. eth0 is for tests to use and abuse; eth1 carries the commands of 'on' and 'peer'.
ethernet_options() {
	local dir=$1 number=$2 count=$3 net other socket=stream,addr.type=unix

	for net in 0 1; do
		if ((number > 1)); then
			printf '%s\n' -netdev "$socket,id=net$net,server=off,addr.path=$dir/net$net-$number"
		elif ((count == 2)); then
			printf '%s\n' -netdev "$socket,id=net$net,server=on,addr.path=$dir/net$net-2"
		else
			printf '%s\n' -netdev "hubport,id=net$net,hubid=$net"
			for ((other = 2; other <= count; other++)); do
				printf -- '-netdev\n%s\n' \
					"$socket,id=to$net-$other,server=on,addr.path=$dir/net$net-$other" \
					"hubport,id=port$net-$other,hubid=$net,netdev=to$net-$other"
			done
		fi
		printf '%s\n' -device "virtio-net-pci,netdev=net$net,mac=52:54:00:00:0$net:0$number,romfile="
	done
}

# hub_listens DIR COUNT
hub_listens() {
	local other

	for ((other = 2; other <= $2; other++)); do
		[[ -S $1/net0-$other && -S $1/net1-$other ]] || return
	done
}
