# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Loads every helper. They are plain bash, so the demo and the benchmark use them too.

HELPERS=${BASH_SOURCE[0]%.bash}
for helper in "$HELPERS"/*.bash; do
	# shellcheck source=/dev/null
	. "$helper"
done
