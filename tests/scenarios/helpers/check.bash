# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Checks that say what they saw when they fail.

fail() {
	echo "$*" >&2
	return 1
}

# equal ACTUAL EXPECTED
equal() {
	[[ $1 == "$2" ]] || fail "expected '$2', got '$1'"
}

# at_least ACTUAL MINIMUM
at_least() {
	(($1 >= $2)) || fail "expected at least $2, got $1"
}

# matches TEXT REGEX
matches() {
	[[ $1 =~ $2 ]] || fail "expected a match for '$2' in: $1"
}

# holds FILE TEXT
holds() {
	equal "$(<"$1")" "$2"
}

# has_ended PID: each of its threads has gone or is a zombie, so its files are closed.
has_ended() {
	not grep -qs '^State:.[^Z]' /proc/"$1"/task/*/status
}

# not COMMAND...: unlike '!', this fails a test.
not() {
	! "$@" || fail "expected to fail: $*"
}

# eventually COMMAND...: wait for it to succeed, for up to DEADLINE seconds.
# Here and under 'not', a function goes on after a command that fails, so it must chain them.
eventually() {
	local end=$((SECONDS + ${DEADLINE:-60}))

	while ((SECONDS < end)); do
		"$@" &>/dev/null && return
		sleep 0.1
	done
	"$@" || fail "still failing after ${DEADLINE:-60} s: $*"
}
