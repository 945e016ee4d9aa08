# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# What every script needs: where things are, and how to talk to the user.

ROOT=$(realpath "${BASH_SOURCE[0]%/*}/../..")
CACHE=${SLUICE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/sluice}
export ROOT CACHE
PATH=$PATH:/usr/sbin:/sbin

say() {
	printf '%s\n' "$*" >&2
}

die() {
	say "${0##*/}: $*"
	exit 1
}

# list_entries FILE...: the lines that are neither blank nor comments.
list_entries() {
	sed -E '/^(#|$)/d' "$@"
}

digest() {
	sha256sum | cut -c1-12
}

# lock NAME: hold the cache's lock of that name until this shell exits.
lock() {
	local fd

	mkdir -p "$CACHE/locks"
	exec {fd}>"$CACHE/locks/$1"
	flock -n "$fd" && return
	say "Waiting for another process to finish with $1"
	flock "$fd"
}

# unpack_debs DIR PACKAGE...: unpack Debian packages without installing them.
# DIR gets a merged /usr, as Debian has, so that it can be laid over the root.
unpack_debs() {
	local dir=$1 downloads name

	shift
	for name in bin lib sbin; do
		mkdir -p "$dir/usr/$name"
		ln -sfn "usr/$name" "$dir/$name"
	done
	downloads=$(mktemp -d "$CACHE/downloads.XXXXXX")
	(cd "$downloads" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$@") || {
		rm -r "$downloads"
		die "cannot download $*; try 'apt-get update'"
	}
	for name in "$downloads"/*.deb; do
		dpkg-deb --fsys-tarfile "$name" | tar -C "$dir" -x --keep-directory-symlink
	done
	rm -r "$downloads"
}
