#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# sluicectl status and inject, and its completion.
# guest:
# slow-guest: --kernel 6.1

load helpers

setup() {
	use_device
}

teardown() {
	echo clear >/sys/kernel/debug/sluice/sluice0/inject
	[[ ! -e /sys/class/net/test0 ]] || ip link del test0
	if [[ -d /sys/module/nvmet_sluice ]]; then
		nvme_stop
		rmmod nvmet_sluice
	fi
}

# refused MESSAGE ARGUMENT...
refused() {
	local said status=0

	said=$(sluicectl "${@:2}" 2>&1) || status=$?
	matches "$status $said" "^2 .*$1"
}

# completes EXPECTED WORD...
completes() {
	COMP_WORDS=(sluicectl "${@:2}") COMP_CWORD=$(($# - 1))
	_sluicectl
	equal "${COMPREPLY[*]}" "$1"
}

@test "status agrees with sysfs on GIDs, traffic, errors and vectors" {
	local vector=$DEVICE_DIR/sluice/vectors/0

	sluicectl doctor
	use_link roce
	sluicectl inject sluice0 corrupt only=requests
	sluicectl doctor
	at_least "$(counter retransmits)" 1
	equal "$(sluicectl status --json sluice0 | jq -r '[.target, (.devices[] | .name, .netdev, .state,
		.direct, (.addresses[] | select(.gid_index == (1, 2)) | .address), (.vectors | length),
		.vectors[0].completions, (.counters | .direct_bytes, .wire_tx_bytes, .retransmits))] |
		map(tostring) | join(" ")')" \
		"null sluice0 eth0 active false $GUEST_ADDR $GUEST_ADDR6 $(nproc) $(<"$vector/completions") $(
			counter direct_bytes) $(counter wire_tx_bytes) $(counter retransmits)"
	run setpriv --reuid 65534 sluicectl status
	matches "$output" "^sluice0: active on eth0.*GID 1 +$GUEST_ADDR.*direct .*iB, switched off"
	matches "$output" "retransmits $(counter retransmits),.*icrc_errors $(counter icrc_errors)"
	matches "$output" "vector 0 +CPU 0, completions $(<"$vector/completions")"
}

@test "status --watch repeats, with rates" {
	matches "$(sluicectl status --watch=0.1 | head -n 30)" 'sluice0: active.*sluice0: active.*\(0 B/s\)'
	equal "$(sluicectl status --watch=0.1 --json | head -n 2 |
		jq -s '.[1].monotonic_ms - .[0].monotonic_ms >= 100')" true
}

@test "status shows the target's SRQs" {
	[[ ! -d /sys/module/nvmet_rdma ]] || rmmod nvmet_rdma
	modprobe nvmet-sluice
	nvme_export "$GUEST_ADDR"
	nvme_connect "$GUEST_ADDR"
	equal "$(sluicectl status --json | jq -c '.target.vectors |
		[.[0].device, (map(.queues) | add), (map(.srqs) | add), (map(.posted) | add > 0)]')" \
		"[\"sluice0\",$(($(nproc) + 1)),$(rdma resource show srq | wc -l),true]"
	matches "$(sluicectl status)" 'nvmet-sluice:.* srqs .*sluice0 +0 +[1-9] +1 '
	matches "$(setpriv --reuid 65534 sluicectl status)" 'nvmet-sluice: its statistics need root'
}

@test "an odd name stays text in a terminal, in JSON and in a mend" {
	local name=$'a"\e$(b)\'\xff'

	ip link add test0 type dummy
	rdma link add "$name" type sluice netdev test0
	matches "$(sluicectl status "$name")" '^a"\\x1b\$\(b\).\\xff: down'
	equal "$(sluicectl status --json "$name" | jq -r '.devices[].name')" "a\"\\x1b\$(b)'\\xff"
	ip link set test0 up
	sluicectl inject "$name" port-down
	eval "$(sluicectl doctor "$name" | sed -n 's/^ *mend: \(sluicectl.*\)/\1/p')"
	equal "$(sluicectl inject "$name")" ''
	rdma link del "$name"
}

@test "inject runs the examples of its help, and lists the rules" {
	local examples

	examples=$(sluicectl inject --help | grep '^  sluicectl inject')
	run bash -ec "$examples"
	equal "$status" 0
	matches "$output" '^drop .*percent=0.5 seed=7.*delay .*ms=20.*fail-wr .*rem-access.*port-down$'
	equal "$(sluicectl inject sluice0)" ''
	run setpriv --reuid 65534 sluicectl inject sluice0 fatal
	equal "$status $output" '1 sluicectl: only root may inject faults'
}

@test "a mistake is named, and changes nothing" {
	refused "no command 'stat'" stat
	refused "unrecognized option '--jsno'" status --jsno
	refused "not '0'" status --watch=0
	refused "no sluice device named 'sluice9'; choose from sluice0" doctor sluice9
	refused "no sluice device named '../sluice0'" inject ../sluice0 drop
	refused "no action 'dorp'" inject sluice0 dorp
	refused "drop has no key 'ms'" inject sluice0 drop ms=1
	refused "percent cannot be '100.1'" inject sluice0 drop percent=100.1
	refused "status cannot be 'bad'" inject sluice0 fail-wr status=bad
	refused "'qp' is given twice" inject sluice0 rnr qp=2 qp=3
	refused "delay needs the key 'ms'" inject sluice0 delay
	refused "no such QP.*qp=99999" inject sluice0 qp-error qp=99999
	equal "$(sluicectl inject sluice0)" ''
}

@test "bash completes commands, options, devices, actions, keys and values" {
	# shellcheck source=tools/sluicectl/completion.bash
	. "$BATS_TEST_DIRNAME/../../tools/sluicectl/completion.bash"
	completes doctor d
	completes --watch status --w
	completes sluice0 status --json s
	completes 'port-down port-up' inject sluice0 po
	completes 'status= skip= seed=' inject sluice0 fail-wr s
	completes 'requests replies' inject sluice0 drop only =
	completes rem-op inject sluice0 fail-wr status = rem-o
}
