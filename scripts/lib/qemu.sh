# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Starting and watching one QEMU. DIR is the folder it shares with its guest.

KERNEL_REPORT='WARNING:|BUG:|kernel BUG|Oops|UBSAN:|Call [Tt]race:|Kernel panic|INFO: .*(blocked|stall)'
KERNEL_REPORT+='|new suspected memory leaks|waiting for .* to become free'

# share_option TAG PATH [OPTIONS]: the value of -virtfs.
share_option() {
	echo "local,mount_tag=$1,path=${2//,/,,},security_model=none,multidevs=remap${3:+,$3}"
}

# exec_qemu DIR PACKAGES PROGRAM ARGUMENT...: become that QEMU, which dies if its parent does.
exec_qemu() {
	local dir=$1 packages=$2 program=$3

	shift 3
	exec setpriv --pdeathsig KILL "$program" -nodefaults -display none -no-reboot \
		-chardev "pipe,id=console,path=$dir/console" -serial chardev:console \
		-chardev "pipe,id=monitor,path=$dir/monitor" -mon chardev=monitor \
		-virtfs "$(share_option host / readonly=on)" \
		-virtfs "$(share_option packages "$packages" readonly=on)" \
		-virtfs "$(share_option run "$dir")" "$@"
}

# make_channels DIR
make_channels() {
	mkdir "$1"
	mkfifo "$1"/{console,monitor}.in
	touch "$1"/{console.out,monitor.out,stdout,stderr}
}

# dump_tasks DIR: have the kernel print CPU backtraces, blocked tasks and locks.
# On a serial console, SysRq is a break followed by the key.
dump_tasks() {
	local key

	for key in 8 l w d; do
		echo chardev-send-break console 1<>"$1/monitor.in"
		sleep 0.5
		printf %s "$key" 1<>"$1/console.in"
		sleep 1.5
	done
}

# kernel_complained DIR
kernel_complained() {
	grep -aqE "$KERNEL_REPORT" "$1/console.out"
}

# show_console DIR: from shortly before the first report, or else the end.
show_console() {
	local first

	say "--- kernel log of ${1##*/}"
	if first=$(grep -anEm 1 "$KERNEL_REPORT|sysrq:" "$1/console.out"); then
		first=${first%%:*}
		sed -n "$((first > 15 ? first - 15 : 1)),+600p" "$1/console.out"
	else
		tail -n 40 "$1/console.out"
	fi | tr -d '\r' >&2
}
