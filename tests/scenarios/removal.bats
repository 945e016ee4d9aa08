# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The device goes while programs hold it and storage runs over it.
# guest:
# slow-guest: --env STORAGE=iser
# links: direct roce

load helpers

setup() {
	use_device
	if [[ ${STORAGE:=nvme} == nvme ]]; then
		nvme_load_target
		nvme_export "$GUEST_ADDR"
		nvme_connect "$GUEST_ADDR"
	else
		iser_export 0.0.0.0
		iscsid_start
		iser_record "$GUEST_ADDR"
		iser_login
	fi
	serve ibv_asyncwatch -d "$GUEST_DEVICE"
	load_start "$STORAGE"
	load_start verbs
	loads_progress
	eventually grep -q 'async event FD' /run/server.log
}

teardown() {
	[[ -d /sys/class/net/$GUEST_NETDEV ]] || interface_add
	use_device
	stop_server
	loads_stop
	nvme_stop
	iser_stop
}

# removes_promptly COMMAND...
removes_promptly() {
	local start=${EPOCHREALTIME/./} milliseconds

	"$@"
	eventually test ! -e "$DEVICE_DIR"
	milliseconds=$(((${EPOCHREALTIME/./} - start) / 1000))
	echo "# '$*' took $milliseconds ms" >&3
	at_least 5000 "$milliseconds"
	eventually grep -q IBV_EVENT_DEVICE_FATAL /run/server.log
	[[ $STORAGE != nvme ]] || eventually sluice_devices_at_most 0
}

# iscsid logs in again. The host deletes an NVMe controller with its device, unless error
# recovery has freed its queues first, as it may when the interface goes.
a_new_link_works() {
	use_device
	if [[ $STORAGE == nvme ]]; then
		nvme_disconnect
		nvme_unexport
		nvme_export "$GUEST_ADDR"
		nvme_connect "$GUEST_ADDR"
	fi
	DEADLINE=180 loads_progress
	loads_stop
}

@test "rdma link del returns within 5 s, and a new link works" {
	removes_promptly rdma link del "$GUEST_DEVICE"
	a_new_link_works
}

@test "deleting the interface returns within 5 s, and a new link works" {
	removes_promptly ip link del "$GUEST_NETDEV"
	interface_add
	a_new_link_works
}

@test "rmmod returns within 5 s, and a new link works" {
	removes_promptly rmmod sluice
	a_new_link_works
}
