# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Failed allocations must leave the kernel as they found it.
# slow-guest: --kernel debug --append kmemleak=on

load helpers

FAILSLAB=/sys/kernel/debug/failslab

setup() {
	use_device
}

teardown() {
	echo 0 >"$FAILSLAB/probability"
	echo 0 >"$FAILSLAB/require-start"
	echo 0xffffffffffffffff >"$FAILSLAB/require-end"
	nvme_stop
	no_leaks
}

# Kernel consumers allocate in workqueues, which fail-nth does not reach. So failures are
# placed by the interval, which divides a count that never restarts: it stands at the last
# interval if that struck. An interval of 1 does not count.
fail_allocation() {
	local count

	read -r count <"$FAILSLAB/interval"
	echo $(((count > 1 ? count : 0) + $1)) >"$FAILSLAB/interval"
	echo 1 >"$FAILSLAB/times"
}

# fail_each UNDO COMMAND...: run COMMAND again and again, each time failing the next
# allocation that the driver makes itself or through one function of the kernel's.
fail_each() {
	local size address nth refusals=0

	read -r _ size _ _ _ address _ < <(grep '^sluice ' /proc/modules)
	echo "$address" >"$FAILSLAB/require-start"
	printf '%#x\n' $((address + size)) >"$FAILSLAB/require-end"
	echo 6 >"$FAILSLAB/stacktrace-depth"
	echo 0 >"$FAILSLAB/verbose"
	echo N >"$FAILSLAB/ignore-gfp-wait"
	echo 0 >"$FAILSLAB/times"
	echo 100 >"$FAILSLAB/probability"
	for ((nth = 1; nth <= ${MOST:-1000}; nth++)); do
		fail_allocation "$nth"
		if "${@:2}"; then
			$1
		else
			refusals=$((refusals + 1))
		fi
		holds "$FAILSLAB/times" 0 2>/dev/null || break
	done
	echo 0 >"$FAILSLAB/probability"
	echo "# $((nth - 1)) failures, $refusals refusals" >&3
	at_least "$refusals" 10
}

@test "failed allocations of the verbs leak nothing" {
	local before

	before=$(rdma_resources)
	set -o pipefail
	verbs-tests --gtest_filter='SlowFailslab.*' | tee /run/failslab.log
	grep 'failures,' /run/failslab.log | sed 's/^/# /' >&3
	grep -q 'PASSED.* 1 test' /run/failslab.log
	eventually rdma_resources_are "$before"
}

@test "failed allocations of a kernel consumer's QP and MRs leak nothing" {
	local before

	before=$(rdma_resources)
	nvme_load_target
	modprobe nvme-rdma
	nvme_export "$GUEST_ADDR"
	# After these come more MRs of the same kind.
	MOST=24 fail_each nvme_disconnect nvme connect -t rdma -a "$GUEST_ADDR" -s 4420 -n "$NQN"
	nvme_stop
	eventually rdma_resources_are "$before"
}

# Last, since it ends with an interval that does not strike.
@test "failed allocations of rdma link add leak nothing" {
	rdma link del "$GUEST_DEVICE"
	fail_each "rdma link del $GUEST_DEVICE" rdma link add "$GUEST_DEVICE" type sluice netdev eth0
	rmmod sluice
	device_add
}
