# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# bash completion for sluicectl

# Candidates never pass through 'compgen -W', which would expand a device's name.
_sluicectl_offer() {
	local word

	for word; do
		[[ $word != "$typed"* ]] || COMPREPLY+=("$word")
	done
}

_sluicectl_devices() {
	local folder name

	for folder in /sys/devices/sluice/*/infiniband/*; do
		printf -v name %q "${folder##*/}"
		[[ ! -d $folder ]] || _sluicectl_offer "$name"
	done
}

# _sluicectl_keys ACTION
_sluicectl_keys() {
	case $1 in
	drop | duplicate) _sluicectl_offer only= ;;&
	delay) _sluicectl_offer only= ms= ;;&
	corrupt) _sluicectl_offer only= icrc= ;;&
	fail-wr) _sluicectl_offer status= ;;&
	drop | duplicate | delay | corrupt | fail-wr | rnr | corrupt-tuple)
		_sluicectl_offer qp= skip= count= percent= seed= ;;
	qp-error) _sluicectl_offer qp= ;;
	cq-overrun) _sluicectl_offer qp= queue= ;;
	esac
	[[ ${COMPREPLY[0]:-} != *= ]] || compopt -o nospace 2>/dev/null || true
}

# _sluicectl_values KEY
_sluicectl_values() {
	case $1 in
	count) _sluicectl_offer all ;;
	only) _sluicectl_offer requests replies ;;
	icrc) _sluicectl_offer bad good ;;
	queue) _sluicectl_offer send recv ;;
	status)
		_sluicectl_offer loc-{len,qp-op,prot,access} rem-{inv-req,access,op,abort} mw-bind \
			bad-resp retry-exc rnr-retry-exc fatal resp-timeout general ;;
	esac
}

# bash makes three words of KEY=VALUE.
_sluicectl() {
	local typed=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}

	COMPREPLY=()
	case $COMP_CWORD,${COMP_WORDS[1]},$previous,$typed in
	1,*) _sluicectl_offer status doctor findings inject --help --version ;;
	*,status,*,-*) _sluicectl_offer --json --watch --help ;;
	*,status,*) _sluicectl_devices ;;
	*,findings,*) _sluicectl_offer --json --clear --help ;;
	*,-*) _sluicectl_offer --help ;;
	*,inject,*,=) typed='' _sluicectl_values "$previous" ;;
	*,inject,=,*) _sluicectl_values "${COMP_WORDS[COMP_CWORD - 2]}" ;;
	3,inject,*)
		_sluicectl_offer drop duplicate delay corrupt fail-wr rnr corrupt-tuple qp-error \
			cq-overrun port-down port-up fatal clear ;;
	2,*) _sluicectl_devices ;;
	*,inject,*) _sluicectl_keys "${COMP_WORDS[3]}" ;;
	esac
}

complete -F _sluicectl sluicectl
