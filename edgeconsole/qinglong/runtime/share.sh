# QingLong's folder variables, the libraries, and a job's exit status. Written by edgeconsole, which replaces any edit.
# `task` reads this file, and so does a job that is more than one `task`. QL_DIR must be set.
# shellcheck shell=sh disable=SC2034,SC2154

set -a
QL_DATA_DIR=${QL_DIR%/*}
dir_root=$QL_DIR
dir_tmp=$QL_DIR/.tmp
dir_shell=$QL_DIR/shell
dir_preload=$dir_shell/preload
dir_sample=$QL_DIR/sample
dir_static=$QL_DIR/static
dir_data=$QL_DATA_DIR
dir_config=$dir_data/config
dir_scripts=$dir_data/scripts
dir_repo=$dir_data/repo
dir_raw=$dir_data/raw
dir_log=$dir_data/log
dir_db=$dir_data/db
dir_dep=$dir_data/deps
dir_list_tmp=$dir_log/.tmp
dir_update_log=$dir_log/update
ql_static_repo=$dir_repo/static
file_env=$dir_preload/env.sh
file_sharecode=$dir_config/sharecode.sh
file_config_user=$dir_config/config.sh
file_auth_user=$dir_config/auth.json
file_auth_token=$dir_config/token.json
file_extra_shell=$dir_config/extra.sh
file_task_before=$dir_config/task_before.sh
file_task_before_js=$dir_config/task_before.js
file_task_before_py=$dir_config/task_before.py
file_task_after=$dir_config/task_after.sh
file_notify_js=$dir_scripts/sendNotify.js
file_notify_py=$dir_scripts/notify.py
dep_notify_js=$dir_dep/sendNotify.js
dep_notify_py=$dir_dep/notify.py
cmd_task=task
cmd_ql=ql
LANG=${LANG:-C.UTF-8}
PYTHONUNBUFFERED=1
set +a

_task_add_to_path() {
	eval "_task_value=\${$1-}"
	case :$_task_value: in *":$2:"*) ;; *) export "$1=${_task_value:+$_task_value:}$2" ;; esac
}

_task_add_libraries() {
	_task_add_to_path PATH "$QL_DIR/bin"
	_task_add_to_path PATH "$dir_data/dep_cache/node/node_modules/.bin"
	_task_add_to_path PATH "$dir_data/dep_cache/python3/bin"
	_task_add_to_path PYTHONPATH "$dir_data/dep_cache/python3"
	_task_add_to_path NODE_PATH "$dir_data/dep_cache/node/node_modules"
	_task_add_to_path NODE_PATH "$dir_dep"
}

_task_add_libraries

# QingLong's `task` exits with 0 when its script fails, and `task a && task b` relies on that. So an inner
# `task` leaves its failure in a file, and the job's outermost shell ends with the first one.
_task_end_job() {
	_task_status=$1
	if [ -f "$_task_failures" ]; then
		[ "$_task_status" != 0 ] || read -r _task_status <"$_task_failures"
		rm -f "$_task_failures"
	fi
	exit "${_task_status:-1}"
}

if [ -z "${_task_failures-}" ]; then
	export _task_failures="$dir_tmp/failed-$$-${EDGECONSOLE_RUN_ID-}"
	_task_is_outermost=true
	trap '_task_end_job $?' EXIT
fi
