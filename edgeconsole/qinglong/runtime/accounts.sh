# `desi` and `conc`, which run a script for some of the &-separated accounts in a variable.
# Written by edgeconsole, which replaces any edit. envParam names the variable, and numParam the accounts.
# shellcheck shell=sh disable=SC2154

# Puts each account of the variable in _task_account_N, and their number in _task_max.
# Only the shell itself handles them, which keeps them out of process lists.
_task_split_accounts() {
	eval "_task_value=\${$envParam-}"
	# `conc` has done it for all its accounts, unless a hook has changed the variable since.
	[ "x$_task_value" != "${_task_split_value-}" ] || return 0
	_task_split_value=x$_task_value _task_max=0 _task_options=$-
	IFS='&'
	set -f
	for _task_part in $_task_value; do
		_task_max=$((_task_max + 1))
		eval "_task_account_$_task_max=\$_task_part"
	done
	IFS=$_task_usual_ifs
	case $_task_options in *f*) ;; *) set +f ;; esac
}

# Spells out numParam in _task_numbers, without accounts that do not exist. With `once`, also without repeats.
_task_list_accounts() {
	_task_split_accounts
	_task_numbers=' '
	for _task_term in $numParam; do
		_task_number_of "${_task_term##*[-~_]}"
		_task_last=$_task_number
		_task_number_of "${_task_term%%[-~_]*}"
		_task_step=$((_task_number > _task_last ? -1 : 1))
		while :; do
			case $1$_task_numbers in
			once*" $_task_number "*) ;;
			*) [ "$_task_number" -lt 1 ] || [ "$_task_number" -gt "$_task_max" ] || _task_numbers="$_task_numbers$_task_number " ;;
			esac
			[ "$_task_number" != "$_task_last" ] || break
			_task_number=$((_task_number + _task_step))
		done
	done
}

_task_number_of() {
	case $1 in
	max) _task_number=$_task_max ;;
	'' | *[!0-9]* | ?????*) _task_refuse "'$_task_term' is not an account number, or a range such as 2-4 or 3-max" ;;
	# The leading zeros go, or the number would be octal.
	*) _task_number=${1#"${1%%[!0]*}"} _task_number=${_task_number:-0} ;;
	esac
}

_task_keep_chosen_accounts() {
	_task_list_accounts "$1"
	_task_value=
	for _task_number in $_task_numbers; do
		eval "_task_value=\$_task_value'&'\$_task_account_$_task_number"
	done
	export "$envParam=${_task_value#?}"
}

# Each account's output is held back until that of the one before has passed through.
_task_run_in_turn() {
	numParam=$1
	shift
	if [ $# -gt 0 ]; then
		_task_run_in_turn "$numParam" | _task_run_in_turn "$@"
		return
	fi
	# So that a run that is stopped still shows what its accounts printed.
	trap : TERM INT
	_task_output=$(_task_run_script 2>&1 </dev/null 7>&-)
	_task_status=$?
	(trap '' TERM INT && exec cat)
	[ -z "$_task_output" ] || printf '%s\n' "$_task_output"
	if [ "$_task_status" != 0 ]; then
		echo "task: account $numParam failed with exit code $_task_status"
		echo "$_task_status" >&7
	fi
}

_task_run_at_once() {
	_task_list_accounts once
	if [ "$_task_numbers" = ' ' ]; then
		echo "task: $envParam has no account to run $_task_script for" >&2
		return 0
	fi
	_task_failed='' _task_batch='' _task_count=0 _task_is_stopped=''
	trap _task_is_stopped=true TERM INT
	# A cookie tool can store thousands of accounts, and each takes a process or three.
	for _task_number in $_task_numbers; do
		_task_batch="$_task_batch $_task_number" _task_count=$((_task_count + 1))
		[ "$_task_count" -lt "${task_conc_limit:-32}" ] || _task_run_batch
	done
	[ -z "$_task_batch" ] || _task_run_batch
	_task_failed=${_task_failed%%[!0-9]*}
	return "${_task_failed:-0}"
}

_task_run_batch() {
	# shellcheck disable=SC2086
	{ _task_statuses=$(_task_run_in_turn $_task_batch 7>&1 >&8 8>&- </dev/null); } 8>&1
	[ -z "$_task_is_stopped" ] || exit 143
	_task_failed=${_task_failed:-$_task_statuses} _task_batch='' _task_count=0
}
