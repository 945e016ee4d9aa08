# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Two-sided programs, and the second guest of a pair.

# on_peer COMMAND...: run a helper or a program in the second guest.
on_peer() {
	# shellcheck disable=SC2016 # the peer's shell expands these
	peer bash -ec '. "$0"; "$@"' "$HELPERS.bash" "$@"
}

# tcp_listens PORT
tcp_listens() {
	local port

	printf -v port %04X "$1"
	grep -qs ":$port 0*:0000 0A" /proc/net/tcp /proc/net/tcp6
}

# cm_listens PORT
cm_listens() {
	matches "$(rdma resource show cm_id state LISTEN)" ":$1 "
}

# serve COMMAND...: start a server in the background, for 'served' to collect.
serve() {
	timeout 120 "$@" >/run/server.log 2>&1 3>&- &
	SERVER=$!
}

# served: wait for the server, and pass on its output and its status.
served() {
	local status=0

	wait "$SERVER" || status=$?
	SERVER=
	echo "$(</run/server.log)"
	return "$status"
}

# stop_server: for teardown().
stop_server() {
	[[ ${SERVER:-} ]] || return 0
	kill "$SERVER" 2>/dev/null || true
	served || true
}

# both_ends COMMAND...: run a perftest or pingpong program against itself. They
# meet on TCP port 18515, and a last argument makes one the client.
both_ends() {
	serve "$@"
	eventually tcp_listens 18515
	timeout 120 "$@" "$GUEST_ADDR"
	served
}

# rping_both_ends ADDRESS OPTION...: verified rping against itself.
rping_both_ends() {
	serve rping -s -V -p 7174 -a "$@"
	eventually cm_listens 7174
	timeout 120 rping -c -V -p 7174 -a "$@"
	served
}

# use_libfabric: do what the installation of one of its libraries would, and set FI_PINGPONG.
use_libfabric() {
	# shellcheck disable=SC2034 # for the tests
	FI_PINGPONG=(env "LD_PRELOAD=$HELPERS/../../../build/tests/close-together.so"
		fi_pingpong -p verbs -I 5 -c)
	ln -sf /usr/lib/libpsm1/libpsm_infinipath.so.1.* /usr/lib/libpsm_infinipath.so.1
}
