# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# T10 protection information: a device that offers it, disks that store it, and their export.

# What pi_verify writes, and then reads back.
PI_VERIFIED_BYTES=$((2 << 20))

# pi_device 0|1: make the device anew, with this setting.
pi_device() {
	modprobe sluice
	[[ ! -d $DEVICE_DIR ]] || rdma link del "$GUEST_DEVICE"
	echo "$1" >/sys/module/sluice/parameters/pi
	device_add
}

# pi_hooks: define the hooks of a file whose tests all need a device with protection.
# shellcheck disable=SC2317 # bats calls them
pi_hooks() {
	setup_file() { pi_device 1; }
	teardown_file() { pi_device 0; }
	setup() { use_device; }
	teardown() { pi_stop; }
}

# pi_scsi_disk [PARAMETER]...: sets PI_DISK, by default of type 1 with blocks of 512 bytes.
# With dif=0 it stores tuples but checks none on reads, nor any tag on writes.
pi_scsi_disk() {
	modprobe sd_mod
	modprobe scsi_debug dif=1 dix=1 guard=0 delay=0 dev_size_mb=24 "$@"
	eventually pi_find_scsi_disk
}

pi_find_scsi_disk() {
	local disks=(/sys/bus/pseudo/drivers/scsi_debug/adapter0/host*/target*/*/block/sd*)

	PI_DISK=/dev/${disks[0]##*/}
	[[ -b $PI_DISK ]]
}

# pi_set DISK SETTING VALUE: on the disk that has the queue, which for a multipath one is its path.
pi_set() {
	local name=${1##*/} queue

	for queue in /sys/block/{"$name","${name%n*}"c*n1}/mq; do
		[[ -d $queue ]] && break
	done
	echo "$3" >"${queue%/mq}/integrity/$2"
}

# pi_offload DISK: the block layer neither makes nor checks the disk's tuples.
pi_offload() {
	pi_set "$1" write_generate 0
	pi_set "$1" read_verify 0
}

# pi_format_is DISK FORMAT
pi_format_is() {
	holds "/sys/block/${1##*/}/integrity/format" "$2"
}

# pi_load_target stock|sluice
pi_load_target() {
	if [[ $1 == stock ]]; then
		nvme_load_target use_srq=1
	else
		[[ ! -d /sys/module/nvmet_rdma ]] || rmmod nvmet_rdma
		modprobe nvmet-sluice
	fi
}

# pi_export ADDRESS DISK: a port's settings can change only while it is off.
pi_export() {
	nvme_export "$1" "$2"
	rm "$NVMET_PORT/subsystems/$NQN"
	echo 1 >"$NVMET/subsystems/$NQN/attr_pi_enable"
	echo 1 >"$NVMET_PORT/param_pi_enable"
	ln -s "$NVMET/subsystems/$NQN" "$NVMET_PORT/subsystems"
}

# pi_connect stock|sluice [TYPE]: export PI_DISK with protection, and connect to it.
pi_connect() {
	pi_load_target "$1"
	pi_export "$GUEST_ADDR" "$PI_DISK"
	nvme_connect "$GUEST_ADDR"
	pi_format_is "$NVME_DISK" "T10-DIF-TYPE${2:-1}-CRC"
}

# pi_verify DISK: verified I/O from one block to 256 KiB, on LINK and with no protection error.
pi_verify() {
	local block errors

	block=$(<"/sys/block/${1##*/}/queue/logical_block_size")
	mark_traffic
	errors=$(counter pi_errors)
	fio --thread --filename="$1" --direct=1 --ioengine=libaio --iodepth=8 --rw=randwrite \
		--verify=xxhash --verify_fatal=1 --verify_state_save=0 --randseed="$RANDOM" \
		--group_reporting --eta=never --size=1m \
		--name=small --bsrange="$block-16k" --name=large --bs=256k --offset=1m
	carried $((2 * PI_VERIFIED_BYTES - (256 << 10)))
	equal "$(counter pi_errors)" "$errors"
}

# pi_verify_offloaded DISK: the device inserts and strips; the block layer then checks what it inserted.
pi_verify_offloaded() {
	pi_offload "$1"
	pi_verify "$1"
	pi_set "$1" read_verify 1
	dd if="$1" of=/dev/null iflag=direct bs=1M count=2
}

# pi_faults_are_caught: on NVME_DISK, for a PI_DISK with dif=0. Each fault is reported by
# the host's MR and the target's, except that the host does not check application tags.
pi_faults_are_caught() {
	local report errors

	pi_offload "$PI_DISK"
	errors=$(counter qp_errors)
	report=$("$HELPERS/../../protection/nvme-faults" "$NVME_DISK" "$PI_DISK" "$PORT_DIR/hw_counters/pi_errors")
	equal "$report" "$(printf '%s\n' {write,read}' data: 0x282, 2' {write,read}' reference: 0x284, 2' \
		{write,read}' application: 0x283, 1')"
	equal "$(counter qp_errors)" "$errors"
}

# pi_rot_is_caught DISK: a block that changes on a PI_DISK with dif=0 cannot be read until it is rewritten.
pi_rot_is_caught() {
	local errors

	pi_offload "$PI_DISK"
	errors=$(counter pi_errors)
	dd if=/dev/zero of="$1" oflag=direct bs=64k count=1
	printf '\x01' | dd of="$PI_DISK" bs=1 seek=5000 conv=notrunc,fsync
	not dd if="$1" of=/dev/null iflag=direct bs=64k count=1
	at_least "$(counter pi_errors)" $((errors + 1))
	dd if="$1" of=/dev/null iflag=direct bs=4k count=1
	dd if=/dev/zero of="$1" oflag=direct bs=64k count=1
	dd if="$1" of=/dev/null iflag=direct bs=64k count=1
}

# pi_stop: for teardown().
pi_stop() {
	local module

	[[ ${BATS_TEST_COMPLETED:-} ]] || dmesg | tail -n 20
	nvme_stop
	for module in nvmet_sluice scsi_debug; do
		[[ ! -d /sys/module/$module ]] || eventually rmmod "$module"
	done
}
