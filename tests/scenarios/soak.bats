# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A slice of 'make soak'. It changes module parameters, so it has a guest to itself.
# guest: --kernel debug --memory 1536
# slow-guest: --kernel debug --memory 1536 --env FABRIC=infiniband

@test "a minute of verified traffic under random faults" {
	# Its progress keeps the guest's watchdog content.
	set -o pipefail
	"$BATS_TEST_DIRNAME/../soak/soak.sh" 60 1 "${FABRIC:-roce}" 3>&- | sed -u 's/^/# /' >&3
}
