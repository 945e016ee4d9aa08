# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Verified traffic in the background, which outlives errors, kills and its device.
# The program is in tests/soak/.

declare -gA LOAD_SUPERVISORS=()

# load_start nvme|iser|verbs|paging|xrc [SEED]: the first two need a disk that exports RAM_DISK.
load_start() {
	local arguments

	case $1 in
	nvme) arguments=(disk '/dev/nvme*n*' "$RAM_DISK" 0) ;;
	iser) arguments=(disk '/dev/sd*' "$RAM_DISK" $((32 << 20))) ;;
	verbs | paging | xrc) arguments=("$1" "$GUEST_DEVICE" "${FAR_DEVICE:-$GUEST_DEVICE}") ;;
	esac
	echo 0 0 none 0 >"/run/load-$1"
	soak-load "/run/load-$1" "${2:-1}" "${arguments[@]}" 3>&- &
	LOAD_SUPERVISORS[$1]=$!
}

# load_status NAME: sets LOAD_OPERATIONS, LOAD_BYTES, LOAD_PID and LOAD_QPN.
load_status() {
	# shellcheck disable=SC2034 # they are for the caller
	read -r LOAD_OPERATIONS LOAD_BYTES LOAD_PID LOAD_QPN <"/run/load-$1"
}

load_has_done() {
	load_status "$1"
	((LOAD_OPERATIONS >= $2)) || fail "the $1 load has stopped"
}

# loads_progress: wait until each load has verified some more.
loads_progress() {
	local name

	for name in "${!LOAD_SUPERVISORS[@]}"; do
		load_status "$name"
		eventually load_has_done "$name" $((LOAD_OPERATIONS + 8)) || return
	done
}

# loads_stop: fails if a load has seen a wrong byte. As it ends, a disk load
# compares what was acknowledged with RAM_DISK itself.
loads_stop() {
	local name status=0

	for name in "${!LOAD_SUPERVISORS[@]}"; do
		kill "${LOAD_SUPERVISORS[$name]}" || true
		wait "${LOAD_SUPERVISORS[$name]}" || status=$?
	done
	LOAD_SUPERVISORS=()
	return "$status"
}
