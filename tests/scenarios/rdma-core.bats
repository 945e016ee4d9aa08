#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# rdma-core's own test suite, as Debian ships it. docs/verbs.md lists what skips.
# guest: --env SUITE_LINK=direct
# slow-guest: --env SUITE_LINK=roce
# slow-guest: --strict --env SUITE_LINK=direct
# slow-guest: --strict --env SUITE_LINK=roce
# slow-guest: --kernel 6.1 --env SUITE_LINK=direct
# slow-guest: --kernel 6.1 --env SUITE_LINK=roce
# slow-guest: --kernel newest --env SUITE_LINK=direct
# slow-guest: --kernel newest --env SUITE_LINK=roce

load helpers

SUITE=/usr/share/doc/rdma-core/tests
# The suite's words for each. QP type 8 is Raw Packet, and the CQ is one for tag matching.
NOT_OFFERED='Raw Packet|QP type 8|Extended CQ is'
# The dma-buf tests want a GPU, and have a run of their own.
NOT_OFFERED+='|dmabuf|/dev/dri/render'
# In rdma-core 56: the access that RDMA FLUSH needs.
[[ $(uname -r) != 6.1.* ]] || NOT_OFFERED+='|additional access flags 258'

setup() {
	export LINK=${SUITE_LINK:-direct}
	use_device
	echo 4 >/proc/sys/vm/nr_hugepages
	# The suite loads every test_*.py beside it. Those for one vendor's hardware stay behind.
	mkdir "$BATS_TEST_TMPDIR/tests"
	cd "$BATS_TEST_TMPDIR/tests" || return
	find "$SUITE" -maxdepth 1 -type f ! -name 'test_mlx5*' ! -name 'test_efa*' \
		! -name 'test_cuda*' -exec cp -t . {} +
	gunzip ./*.gz
}

teardown() {
	echo 0 >/proc/sys/vm/nr_hugepages
}

@test "the vendor-neutral tests pass, or skip for a feature that is not offered" {
	local ran skipped

	# Each line also goes out at once, so that the guest's watchdog sees progress.
	python3 run_tests.py -v --dev "$GUEST_DEVICE" --gid 1 2>&1 | tee report |
		sed -u 's/^/# /' >&3
	matches "$(tail -n 3 report)" '^Ran ([0-9]+) tests.*OK \(skipped=([0-9]+)\)$' ||
		fail "$(sed -n '/^======/,$p' report)"
	ran=${BASH_REMATCH[1]} skipped=${BASH_REMATCH[2]}
	equal "$(grep -o "skipped '.*" report | grep -vE "$NOT_OFFERED")" ''
	at_least $((ran - skipped)) 144
	if [[ $LINK == direct ]]; then
		# The multicast tests take the wire on either setting.
		at_least $(($(counter direct_bytes) - DIRECT_MARK)) 100000
	else
		carried 100000
	fi
}

@test "the dma-buf tests pass, with udmabufs in place of a GPU's memory" {
	run env "LD_PRELOAD=$BATS_TEST_DIRNAME/../../build/tests/dmabuf-allocator.so" \
		"PYTHONPATH=$BATS_TEST_DIRNAME/../dmabuf" \
		python3 run_tests.py --dev "$GUEST_DEVICE" --gid 1 -k DmaBuf
	if [[ $(uname -r) == 6.1.* ]]; then
		not test -e /dev/udmabuf
	else
		matches "$output" $'Ran 1[0-9] tests.*\nOK$'
	fi
}
