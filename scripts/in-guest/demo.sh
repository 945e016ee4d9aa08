# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# The guest's half of 'make demo'.
set -euo pipefail
# shellcheck source=/dev/null
. "${0%/*}/../../tests/scenarios/helpers.bash"

use_device
echo
rdma link show
echo "Exporting a RAM disk through nvmet-rdma (use_srq=1)"
nvme_load_target use_srq=1
nvme_export "$GUEST_ADDR"
nvme_connect "$GUEST_ADDR"
echo "Connected nvme-rdma: $NVME_DISK"

for link in direct roce; do
	use_link "$link"
	fio_verify "$NVME_DISK" >/run/fio.log || fail "$(</run/fio.log)"
	carried $((2 * VERIFIED_BYTES)) "$link"
	echo "fio wrote and verified $((VERIFIED_BYTES >> 20)) MiB in blocks of 4 KiB to 1 MiB on the $link link"
done

printf '\n%6s %4s %12s %14s\n' vector cpu completions notifications
for vector in "$DEVICE_DIR"/sluice/vectors/*; do
	printf '%6s %4s %12s %14s\n' "${vector##*/}" "$(<"$vector/cpu")" \
		"$(<"$vector/completions")" "$(<"$vector/notifications")"
done

nvme_stop
rmmod sluice
printf "\nAll data verified. 'make shell' opens such a guest for you.\n"
