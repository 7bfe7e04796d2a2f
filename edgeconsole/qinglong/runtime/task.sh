#!/bin/sh
# The `task` command of QingLong 2.21. Written by edgeconsole, which replaces any edit.
# Hooks and shell scripts run inside this shell, so every name here starts with _task.
# shellcheck disable=SC1090,SC1091,SC2030,SC2031,SC2097,SC2098,SC2119,SC2120,SC2154,SC3028

# Hooks and shell scripts expect bash. A box without it can still run the rest.
if [ -z "${BASH_VERSION-}" ] && command -v bash >/dev/null; then
	exec bash "$0" "$@"
fi
[ -z "${BASH_VERSION-}" ] || eval 'set +o posix'

_task_refuse() {
	printf 'task: %s\n' "$1" >&2
	exit 2
}

_task_usage() {
	cat >&2 <<-'EOF'
		usage: task [-m TIME] SCRIPT [now] [-- ARGUMENT...]
		       task [-m TIME] SCRIPT desi VARIABLE [ACCOUNT...]   once, for these accounts
		       task [-m TIME] SCRIPT conc VARIABLE [ACCOUNT...]   for each account, side by side
		       task [-m TIME] PROGRAM [ARGUMENT...]
		Accounts are the &-separated parts of the variable, such as: 1 3-5 7-max
	EOF
	exit 2
}

_task_program_for() {
	case $1 in
	*.js | *.mjs) _task_program=node ;;
	*.py | *.pyc) _task_program=python3 ;;
	*.ts) _task_program=ts-node-transpile-only ;;
	*.sh) _task_program=. ;;
	*) _task_program= && return 1 ;;
	esac
}

# sh has no arrays. So each word goes into a variable, and a list is text that names those, for eval.
# _task_words are those before `--`, and _task_arguments those after it.
# _task_script is the first that names a script, or else the program; _task_script_at is its number.
_task_read_words() {
	_task_words='' _task_arguments='' _task_has_dashes='' _task_script_at='' _task_count=0
	for _task_word; do
		_task_count=$((_task_count + 1))
		eval "_task_$_task_count=\$_task_word"
		if [ -n "$_task_has_dashes" ]; then
			_task_arguments="$_task_arguments \"\$_task_$_task_count\""
		elif [ "$_task_word" = -- ]; then
			_task_has_dashes=true
		else
			_task_words="$_task_words \"\$_task_$_task_count\""
			if [ -z "$_task_script_at" ] && _task_program_for "$_task_word"; then
				_task_script_at=$_task_count _task_script=$_task_word
			fi
		fi
	done
	[ -n "$_task_script_at" ] || _task_script_at=1 _task_script=${1-}
}

_task_wait_at_random() {
	# Only a scheduled run waits.
	[ -n "${EDGECONSOLE_TRIGGER_ID-}" ] && [ -z "${EDGECONSOLE_EVENT_NAME-}" ] || return 0
	[ "${no_delay-}" != true ] && [ "${real_time-}" != true ] || return 0
	[ "${RandomDelay:-0}" -gt 0 ] 2>/dev/null || return 0
	case " ${RandomDelayFileExtensions-js} " in "  " | *" ${1##*.} "*) ;; *) return 0 ;; esac
	_task_now=$(date +%M)
	for _task_minute in ${RandomDelayIgnoredMinutes-0 30}; do
		[ "$_task_minute" -ne "$_task_now" ] || return 0
	done
	_task_seconds=$((${RANDOM:-$$} % RandomDelay + 1))
	echo "task: waiting $_task_seconds s, as RandomDelay in config.sh asks" >&2
	sleep "$_task_seconds"
}

# An update of a subscription waits for this lock, which is on the script's top folder.
_task_hold_scripts() {
	_task_top=${_task_script#"$dir_scripts"/}
	_task_top=${_task_top#./}
	case ${work_dir-} in "") ;; *) _task_top=${work_dir#"$dir_scripts"/}/ ;; esac
	_task_top=$dir_scripts/${_task_top%%/*}
	[ -d "$_task_top" ] || _task_top=$dir_scripts
	exec 9<"$_task_top"
	! command -v flock >/dev/null || flock -s 9
	if [ -e "$dir_data/updating" ]; then
		edgeconsole --data "${dir_data%/qinglong/*}" --project "${dir_data##*/}" subscription recover 9<&- ||
			_task_refuse "an update of the scripts was cut short; run: edgeconsole subscription recover"
	fi
}

# Leaves in _task_file the script's name as seen from there.
_task_enter_folder() {
	_task_file=$_task_script _task_folder=
	cd "$dir_scripts" || exit
	case $_task_script in */*) _task_folder=${_task_script%/*}/ ;; esac
	if [ -d "${work_dir-}" ]; then
		_task_folder=$work_dir
	elif [ -n "${work_dir-}" ]; then
		echo "task: the working folder $work_dir is missing" >&2
	fi
	if [ -d "$_task_folder" ]; then
		cd "$_task_folder" || exit
		case $_task_script in */*) _task_file=./${_task_script##*/} ;; esac
	fi
}

# dash gives a sourced file no arguments of its own, so it gets this function's.
_task_source() {
	_task_sourced=$1
	shift
	[ ! -f "$_task_sourced" ] || . "$_task_sourced"
}

_task_has_after_hooks() {
	[ -f "$file_task_after" ] || [ -n "${task_after-}" ]
}

# In a shell of their own, so that an `exit` in a hook cannot hide the script's failure.
_task_run_after_hooks() (
	exec 9<&-
	_task_trim_variables
	eval "set -- $_task_words"
	_task_source "$file_task_after" "$@"
	eval "${task_after-}"
)

# For Python and Node, the hooks run in a shell of their own. Its exports count if both hooks succeed.
_task_take_exports_of_hooks() {
	[ -f "$file_task_before" ] || [ -n "${task_before-}" ] || return 0
	_task_name=${_task_file#./}
	[ "$_task_program" = python3 ] || _task_name=${PWD%/}/$_task_name
	if { _task_exports=$(
		{ _task_source "$file_task_before" "${_task_name#"$dir_scripts"/}" && eval "${task_before-}"; } >&8 8>&- 9<&- || exit
		[ -z "${BASH_VERSION-}" ] || eval 'set -o posix'
		export -p
	); } 8>&1; then
		eval "$_task_exports"
	else
		echo "task: a before hook failed, so what the hooks export is not passed on" >&2
	fi
}

_task_trim_variables() {
	[ -n "${BASH_VERSION-}" ] || return 0
	IFS=$_task_usual_ifs
	for _task_name in $(eval 'compgen -e'); do
		eval "_task_value=\$$_task_name"
		case $_task_value in [[:space:]]* | *[[:space:]])
			_task_value=${_task_value#"${_task_value%%[![:space:]]*}"}
			export "$_task_name=${_task_value%"${_task_value##*[![:space:]]}"}"
			;;
		esac
	done
}

_task_run_limited() {
	# The job may have this limit as its own timeout, which needs no `timeout` program.
	case $_task_limit in "" | "$_task_limit_of_job")
		"$@" 9<&-
		return
		;;
	esac
	if ! command -v timeout >/dev/null; then
		echo "task: the time limit $_task_limit needs the program timeout, which is not installed" >&2
		"$@" 9<&-
		return
	fi
	timeout -s INT -k 10 "$_task_limit" "$@" 9<&-
	_task_status=$?
	[ "$_task_status" != 124 ] || echo "task: the time limit of $_task_limit has passed" >&2
	return "$_task_status"
}

_task_run_script() {
	if [ "$_task_program" = . ]; then
		[ -z "$_task_has_accounts" ] || _task_keep_chosen_accounts once
		[ -f "$_task_file" ] || { echo "task: there is no script $_task_script" >&2 && return 1; }
		# A script that is given no arguments sees those of `task`.
		eval "set -- ${_task_arguments:-$_task_words}"
		case $_task_file in */*) ;; *) _task_file=./$_task_file ;; esac
		IFS=$_task_hooks_ifs
		_task_source "$_task_file" "$@" 9<&-
		return
	fi
	_task_take_exports_of_hooks
	[ -z "$_task_has_accounts" ] || _task_keep_chosen_accounts repeats
	eval "set -- $_task_arguments"
	# Each preload takes itself off again, so that a script's own children do not load it.
	if [ "$_task_program" = python3 ]; then
		PREV_PYTHONPATH=$PYTHONPATH PYTHONPATH=$dir_preload:$dir_config:$PYTHONPATH \
			_task_run_limited python3 "${_task_file#./}" "$@"
	else
		PREV_NODE_OPTIONS=${NODE_OPTIONS-} NODE_OPTIONS="-r \"$dir_preload/preload.cjs\" ${NODE_OPTIONS-}" \
			_task_run_limited "$_task_program" "${_task_file#./}" "$@"
	fi
}

_task_run() {
	case $_task_mode in
	conc) _task_run_at_once ;;
	program)
		eval "_task_$_task_script_at=\$_task_file"
		eval "set -- $_task_words"
		_task_run_limited "$@"
		;;
	*) _task_run_script ;;
	esac
}

# Takes the script's status, and the one that QingLong would give. See share.sh for what becomes of a failure.
_task_finish() {
	set +eu
	! _task_has_after_hooks || _task_run_after_hooks
	if [ "$1" = 0 ] || [ -n "${_task_is_outermost-}" ]; then
		exit "$1"
	fi
	echo "task: $_task_script failed with exit code $1" >&2
	echo "$1" >>"$_task_failures" || exit "$1"
	exit "$2"
}

# A shell script is sourced, after the hooks, and so can end its shell in any way.
_task_run_in_shell() (
	trap 'trap - EXIT; exit 143' TERM INT HUP
	_task_trim_variables
	eval "set -- $_task_words"
	_task_source "$file_task_before" "$@" 9<&-
	eval "${task_before-}" 9<&-
	set +u
	# The script gets the hooks' IFS, but the loops here need the usual one.
	_task_hooks_ifs=${IFS-$_task_usual_ifs} IFS=$_task_usual_ifs
	[ "$_task_mode" != plain ] || _task_wait_at_random "$1"
	_task_hold_scripts
	_task_enter_folder
	trap '_task_status=$?; [ -n "${_task_has_returned-}" ] || _task_finish $_task_status $_task_status' EXIT
	_task_run
	_task_status=$?
	_task_has_returned=true
	_task_finish "$_task_status" 0
)

case $0 in /*/ql/bin/task) QL_DIR=$0 ;; *) QL_DIR=$(readlink -f "$0") ;; esac
QL_DIR=${QL_DIR%/*/*}
export QL_DIR
. "$QL_DIR/shell/share.sh"
# The trap makes this shell wait for the script, and keep the lock, when both are told to stop.
trap 'exit 143' TERM INT HUP
# However this ends, the job learns of a failure.
[ -n "${_task_is_outermost-}" ] ||
	trap '_task_status=$?; [ $_task_status = 0 ] || echo $_task_status >>"$_task_failures"' EXIT

_task_usual_ifs=$IFS
_task_source "$file_config_user" "$@"
set +eu
IFS=$_task_usual_ifs
# Again, since config.sh may have replaced a path.
_task_add_libraries

_task_limit=${CommandTimeoutTime-} _task_limit_of_job=${EDGECONSOLE_TASK_LIMIT-}
unset EDGECONSOLE_TASK_LIMIT
while getopts :lm: _task_option; do
	case $_task_option in l) ;; m) _task_limit=$OPTARG ;; *) _task_usage ;; esac
done
shift $((OPTIND - 1))
OPTIND=1
_task_read_words "$@"
eval "set -- $_task_words"
[ $# -gt 0 ] || _task_usage

_task_has_accounts=
if ! _task_program_for "$1"; then
	_task_mode=program
elif [ $# = 1 ]; then
	_task_mode=plain
elif [ "$2" = conc ] || [ "$2" = desi ]; then
	case ${3-} in
	'' | [0-9]* | *[!A-Za-z0-9_]*) _task_refuse "$2 needs the name of a variable, as in: task $1 $2 COOKIE" ;;
	esac
	_task_mode=$2 _task_has_accounts=true envParam=$3
	shift 3
	export envParam numParam="${*:-1-max}"
	. "$dir_shell/accounts.sh"
else
	_task_mode=now
	# Other words are the script's arguments, and those after `--` are then dropped.
	[ "$2" = now ] || _task_arguments=${_task_words#* \"\$_task_1\"}
fi

case $_task_program in
"" | .) _task_run_in_shell ;;
*)
	[ "$_task_mode" != plain ] || _task_wait_at_random "$1"
	_task_hold_scripts
	_task_enter_folder
	if _task_has_after_hooks; then
		# The after hooks see neither the before hooks' exports nor the choice of accounts.
		(trap : TERM INT HUP && _task_run)
	else
		_task_run
	fi
	_task_finish $? 0
	;;
esac
