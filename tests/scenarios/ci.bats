#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The command that docs/ci.md gives to other projects.
# slow-guest: none

load helpers

@test "without root, a project's own program runs on sluice0, leaves a file and sets the status" {
	local guest=$BATS_TEST_DIRNAME/../../scripts/guest

	mkdir "$BATS_TEST_TMPDIR/a project"
	cd "$BATS_TEST_TMPDIR/a project" || return
	cat >my-tests.c <<-'END'
		#include <infiniband/verbs.h>
		#include <stdio.h>
		#include <unistd.h>

		int main(int count, char **words)
		{
			struct ibv_device *device = ibv_get_device_list(NULL)[0];

			/* A server that is left running must not keep the guest alive. */
			if (!fork())
				pause();
			fputs(ibv_get_device_name(device), fopen(words[1], "w"));
			return ibv_alloc_pd(ibv_open_device(device)) ? 42 : 1;
		}
	END
	cc -o my-tests my-tests.c -libverbs
	# Whoever runs the tests becomes a user with no capability, for whom sudo cannot work.
	run unshare --map-user=1000 --map-group=1000 setpriv --no-new-privs \
		"$guest" --share . ./my-tests results.txt
	equal "$status" 42
	holds results.txt sluice0
}
