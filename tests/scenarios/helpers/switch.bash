# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# sluice-switch, and the nodes that plug into it: node1, node2 and so on.

# switch_start ARGUMENT...: as a user without privileges.
switch_start() {
	setpriv --reuid=65534 --regid=65534 --clear-groups sluice-switch "$@" &>/run/switch.log 3>&- &
	echo $! >/run/switch.pid
	disown
	eventually grep listens /run/switch.log
}

# switch_stop [SIGNAL]
switch_stop() {
	[[ -e /run/switch.pid ]] || return 0
	kill "-${1:-TERM}" "$(</run/switch.pid)" || true
	eventually has_ended "$(</run/switch.pid)"
	rm /run/switch.pid /run/switch.log
}

# fat_tree SPINES LEAVES NODES_PER_LEAF: print its topology. A leaf's first ports lead to the spines.
fat_tree() {
	local spine leaf slot

	for ((spine = 1; spine <= $1; spine++)); do
		echo "Switch $2 \"spine$spine\""
	done
	for ((leaf = 1; leaf <= $2; leaf++)); do
		echo "Switch $(($1 + $3)) \"leaf$leaf\""
		for ((spine = 1; spine <= $1; spine++)); do
			echo "[$spine] \"spine$spine\"[$leaf]"
		done
		for ((slot = 1; slot <= $3; slot++)); do
			echo "Hca 1 \"node$(((leaf - 1) * $3 + slot))\""
			echo "[1] \"leaf$leaf\"[$(($1 + slot))]"
		done
	done
}

# node_plug NUMBER ADDRESS: under the name that fat_tree has for it.
node_plug() {
	echo -n "node$1" >"/sys/class/infiniband/node$1/node_desc"
	ib_plug "node$1" "$2"
}

# nodes_are COUNT STATE [PHYSICAL_STATE]
nodes_are() {
	local number

	for ((number = 1; number <= $1; number++)); do
		ib_is "node$number" "${@:2}" || return
	done
}

# node_lid NUMBER
node_lid() {
	echo $(($(ib_read "node$1" lid)))
}

# switch_lid NAME
switch_lid() {
	[[ $(ibnetdiscover -C node1) =~ \"$1\"\ base\ port\ 0\ lid\ ([0-9]+) ]] && echo "${BASH_REMATCH[1]}"
}

# spine_between FROM TO: the name of the one that the tables choose for these nodes.
spine_between() {
	[[ $(ibtracert -C node1 "$(node_lid "$1")" "$(node_lid "$2")") =~ (spine[0-9]+).*To\ ca ]] &&
		echo "${BASH_REMATCH[1]}"
}

# avoids SPINE FROM TO: there is a way, and by another spine.
avoids() {
	local spine

	spine=$(spine_between "$2" "$3") && not equal "$spine" "$1"
}

# pingpong SERVER CLIENT: checked RC messages of several packets between these nodes.
pingpong() {
	local command=(ibv_rc_pingpong --chk --size 65536 --mtu 4096 --iters 10)

	serve "${command[@]}" -d "node$1"
	eventually tcp_listens 18515
	timeout 120 "${command[@]}" -d "node$2" localhost
	served
}

# The switches' ports become active one by one, some after the nodes'.
fabric_is_active() {
	local links

	links=$(iblinkinfo -C node1) && matches "$links" Active && not matches "$links" 'Init|Armed'
}
