#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Four guests as 'make cluster' starts them, and Open MPI with no option.
# slow-guest: --nodes 4 --cpus 1
# slow-guest: --nodes 4 --cpus 1 --fabric ib
# slow-guest: --nodes 4 --cpus 1 --strict

load helpers

@test "commands run on any node, from any node, with their words, output and status" {
	equal "$(on all uname -n)" $'node1\nnode2\nnode3\nnode4'
	# shellcheck disable=SC2016 # it must stay text
	equal "$(on 3 on 192.0.2.1 printf '[%s]' 'a b' '' '$HOME')" '[a b][][$HOME]'
	equal "$(ssh -x -o BatchMode=yes root@node4 uname -n '|' tr 4 5)" node5
	run on all test -e /nowhere
	equal "$status" 1
	run on node5 true
	equal "$status" 255
	matches "$output" "the guests are node1 node2 node3 node4, not 'node5'"
}

@test "nodes reach each other by name, and a switch joins them if one was asked for" {
	on node3 ping -c 1 -s 8972 -M "do" node4
	if [[ ${GUEST_IB_DEVICE:-} ]]; then
		on node3 ping -c 1 -s 4064 -M "do" node4-ib
		equal "$(ibhosts -C mesh0 | grep -o '"node.*"' | sort | xargs)" "$GUEST_NODES"
	else
		equal "$(ls /sys/class/infiniband)" sluice0
	fi
}

@test "Open MPI verifies an all-reduce, an all-to-all and windows, and sluice carries them" {
	local check name

	run timeout 280 mpirun /usr/bin/python3 -m mpi4py "$BATS_TEST_DIRNAME/../network/mpi-check" \
		"${GUEST_IB_DEVICE:-$GUEST_DEVICE}"
	equal "$status" 0
	for check in all_reduce all_to_all windows; do
		for name in $GUEST_NODES; do
			matches "$output" "$check verified on $name"
		done
	done
}

@test "a program that is compiled in the common folder runs on all nodes" {
	cd /run/shared
	mpicc -x c -o ranks - <<-'END'
		#include <mpi.h>
		#include <stdio.h>
		int main(void)
		{
			int one = 1, all = 0;
			MPI_Init(NULL, NULL);
			MPI_Allreduce(&one, &all, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
			printf("%d\n", all);
			return MPI_Finalize();
		}
	END
	equal "$(timeout 200 mpirun ./ranks 2>&1 | xargs)" '4 4 4 4'
}
