# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# shellcheck disable=SC2154 # the settings that scripts/guest wrote
# Process 1 of a guest: set up the network and the device, then run the command.
set -eu
# shellcheck source=/dev/null
. "$ROOT/scripts/in-guest/cluster.sh"

export HOME=/root TERM=$terminal
export PATH=/usr/sbin:/usr/bin:$ROOT/scripts/in-guest/bin:$ROOT/build/bin:/usr/local/bin

# Real folders, since find does not follow links.
offer_modules() {
	local from=$run/lib/modules/$release to=/usr/lib/modules/$release

	mkdir -p "$to/kernel"
	busybox cp -a "$from"/{build,modules.*,updates} "$to"
	busybox mount --bind "$from/kernel/" "$to/kernel"
}

# libibverbs opens every provider that is listed, so list only those of use.
offer_software() {
	local folder

	# What was built for another architecture takes the place of this machine's.
	for folder in bin lib; do
		[[ $built != "$ROOT/build" && -d $built/$folder ]] || continue
		mkdir -p "$ROOT/build/$folder"
		busybox mount --bind "$built/$folder" "$ROOT/build/$folder"
	done
	echo driver rxe >/etc/libibverbs.d/rxe.driver
	echo driver siw >/etc/libibverbs.d/siw.driver
	if ((!bare)) && [[ -e $ROOT/build/lib/libsluice-rdmav34.so ]]; then
		echo "driver $ROOT/build/lib/libsluice" >/etc/libibverbs.d/sluice.driver
	fi
}

mount_shares() {
	local i

	for i in "${!shares[@]}"; do
		mkdir -p "${shares[i]}"
		busybox mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000,cache=mmap \
			"share$i" "${shares[i]}"
	done
}

# set_up_network NUMBER
set_up_network() {
	export GUEST_NETDEV=eth0 GUEST_ADDR=192.0.2.$1 GUEST_ADDR6=2001:db8::$1
	[[ ! -d /proc/sys/net/ipv6 ]] || echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad
	if ((${#guests[@]} > 1)); then
		export PEER_ADDR=192.0.2.$(($1 == 1 ? 2 : 1)) PEER_ADDR6=2001:db8::$(($1 == 1 ? 2 : 1))
		name_nodes
		modprobe virtio_net
	else
		modprobe dummy numdummies=0
	fi
	{
		if ((${#guests[@]} > 1)); then
			echo "link set eth1 up"
			echo "address add 198.51.100.$1/24 dev eth1"
		else
			echo "link add eth0 type dummy"
		fi
		echo "link set lo up"
		echo "link set eth0 mtu 9000 up"
		echo "address add $GUEST_ADDR/24 dev eth0"
		[[ ! -d /proc/sys/net/ipv6 ]] || echo "address add $GUEST_ADDR6/64 dev eth0"
	} | ip -batch -
}

# set_up_nvme_host NUMBER: what nvme-cli's installation would do.
set_up_nvme_host() {
	local id=00000000-0000-4000-8000-00000000000$1

	[[ -d /etc/nvme ]] || mkdir /etc/nvme
	echo "$id" >/etc/nvme/hostid
	echo "nqn.2014-08.org.nvmexpress:uuid:$id" >/etc/nvme/hostnqn
}

# set_up_device DRIVER
set_up_device() {
	modprobe -a ib_uverbs rdma_ucm
	busybox mount -t configfs configfs /sys/kernel/config
	export GUEST_DRIVER=$1
	[[ $1 != none ]] || return 0
	export GUEST_DEVICE=${1}0
	modprobe "rdma-link-$1"
	rdma link add "$GUEST_DEVICE" type "$1" netdev eth0
	# What udev's rules would do.
	chmod 666 /dev/infiniband/*
}

serve_commands() {
	env "${variables[@]}" busybox nc -ll -p 7000 -e "$ROOT/scripts/in-guest/node-server"
}

# kill_all_but PID...: all are stopped first, so that none can fork out of reach.
kill_all_but() {
	local process

	kill -STOP -1
	for process in /proc/[0-9]*; do
		[[ " 1 $* " == *" ${process##*/} "* ]] || kill -KILL "${process##*/}" || true
	done
	kill -CONT -1
} 2>/dev/null

# In any guest that has the module.
no_findings() {
	local name status=0 on=()

	for name in "${guests[@]}"; do
		[[ $name == node1 ]] || on=(on "$name")
		"${on[@]}" test -e /proc/driver/sluice-findings || continue
		"${on[@]}" sluicectl findings | sed "/^No findings/d; s/^/$name: /"
		((PIPESTATUS[0] == 0)) || status=1
	done
	return "$status"
}

# Pipes, unlike files, survive a program's '>/dev/stderr'. They close when what
# the command left behind is killed.
run_command() {
	local status=0 relays=() stream

	for stream in stdout stderr; do
		mkfifo -m 666 "/run/$stream"
		cat "/run/$stream" >>"/run/guest/$stream" &
		relays+=($!)
	done
	setsid -w env "${variables[@]}" "${command[@]}" </dev/null >/run/stdout 2>/run/stderr ||
		status=$?
	((!strict_mode)) || no_findings &>>/run/findings || status=123
	kill_all_but "${relays[@]}" || true
	wait "${relays[@]}"
	((!strict_mode)) || cat /run/findings >>/run/guest/stderr
	echo "$status" >/run/guest/status
}

run_shell() {
	local status=0

	echo "This guest is thrown away when you leave it with 'exit'." >"$shell_tty"
	PS1='\h:\w# ' setsid -wc env "${variables[@]}" bash --norc -i <>"$shell_tty" >&0 2>&0 || status=$?
	((!strict_mode)) || no_findings &>"$shell_tty" || status=123
	echo "$status" >/run/guest/status
}

# Leaving process 1 would be a panic, and hide the real fault.
trap 'busybox reboot -nf' EXIT
# Page faults are dear under emulation, and fio clears 128 MiB as it starts.
echo always >/sys/kernel/mm/transparent_hugepage/shmem_enabled
ulimit -n 65536
ulimit -l unlimited
mount_shares
offer_modules
offer_software
cd "$folder"
number=${guest#node}
((number == 1)) || driver=$peer_driver
set_up_network "$number"
set_up_nvme_host "$number"
set_up_device "$driver"
[[ $fabric != ib ]] || plug_into_switch "$number"
[[ ! $nodes ]] || join_cluster
if ((number > 1)); then
	serve_commands
	exit
fi
((${#guests[@]} == 1)) || serve_commands &
[[ $fabric != ib ]] || start_switch
for name in "${guests[@]:1}"; do
	until on "$name" true 2>/dev/null; do
		sleep 0.2
	done
done
[[ $fabric != ib ]] || start_subnet_manager
# The shell would report their end, when they are killed with the rest.
disown -a
: >/run/guest/started
if ((${#command[@]})); then
	run_command
else
	run_shell
fi
((${#shares[@]} == 0)) || sync -f "${shares[@]}"
