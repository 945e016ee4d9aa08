# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A disk to export, and verified I/O on it.

export RAM_DISK=/dev/ram0
# What fio_verify writes, and then reads back.
export VERIFIED_BYTES=$((13 << 20))

ram_disk() {
	[[ -b $RAM_DISK ]] || modprobe brd rd_nr=1 rd_size=65536
}

# fio_verify DISK [OPTION]...: blocks of 4 KiB, of 1 MiB and of sizes between,
# at once and from every CPU. Each run writes different data.
fio_verify() {
	local disk=$1 cpus

	shift
	cpus=$(nproc)
	fio --thread --filename="$disk" --direct=1 --ioengine=libaio --iodepth=8 --rw=randwrite \
		--verify=xxhash --verify_fatal=1 --verify_state_save=0 --randseed="$RANDOM" \
		--group_reporting --eta=never "$@" \
		--name=small --bs=4k --size=1m --cpus_allowed=0 \
		--name=mixed --bsrange=4k-1m --offset=1m --size=8m --cpus_allowed=$((1 % cpus)) \
		--name=large --bs=1m --offset=16m --size=4m --cpus_allowed=$((cpus - 1))
}
