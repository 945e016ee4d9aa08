# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# A limit on the guests that run at once, for all checkouts that share a cache.

SLOTS=${SLUICE_GUESTS:-2}

# take_slots COUNT: wait for that many slots, and hold them until this shell
# exits. Only the head of the queue collects slots, so two pairs cannot end up
# with one each, and single guests cannot starve a pair.
take_slots() {
	local wanted=$1 queue slot fd held=() announce=$((SECONDS + 3))

	[[ $SLOTS =~ ^[1-9][0-9]*$ ]] || die "SLUICE_GUESTS must be a positive number, not '$SLOTS'"
	((wanted <= SLOTS)) || wanted=$SLOTS
	mkdir -p "$CACHE/locks"
	exec {queue}>"$CACHE/locks/guest-queue"
	if ! flock -w 3 "$queue"; then
		say "Waiting in the queue for a guest slot"
		flock "$queue"
		announce=0
	fi
	while :; do
		for ((slot = 0; slot < SLOTS && ${#held[@]} < wanted; slot++)); do
			exec {fd}>"$CACHE/locks/guest-$slot"
			if flock -n "$fd"; then
				held+=("$fd")
			else
				exec {fd}>&-
			fi
		done
		((${#held[@]} < wanted)) || break
		if ((announce && SECONDS >= announce)); then
			say "Waiting for a guest slot"
			announce=0
		fi
		sleep 0.3
	done
	exec {queue}>&-
}
