# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Kprobes, for what no counter shows.

TRACING=/sys/kernel/debug/tracing

# probes_start DEFINITION...: each as kprobe_events takes it.
probes_start() {
	printf '%s\n' "$@" >"$TRACING/kprobe_events"
	: >"$TRACING/trace"
	echo 1 >"$TRACING/events/kprobes/enable"
}

# The trace can be read only until then.
probes_stop() {
	echo 0 >"$TRACING/events/kprobes/enable"
	: >"$TRACING/kprobe_events"
}
