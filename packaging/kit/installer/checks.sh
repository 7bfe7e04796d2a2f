# shellcheck shell=sh disable=SC2154
# What install.sh makes sure of before it changes anything. Each check ends the install with its reason.

check_machine() {
	machine=$(uname -m)
	case $machine in
	"$KIT_MACHINE") ;;
	x86_64) fail "this kit is for $KIT_ARCHITECTURE; this machine needs the amd64 kit" ;;
	aarch64) fail "this kit is for $KIT_ARCHITECTURE; this machine needs the arm64 kit" ;;
	*) fail "there are kits for amd64 and arm64 only, and this machine is $machine" ;;
	esac
}

how_to_install() {
	if [ "$system" != openwrt ]; then
		echo "apt-get install python3"
	elif command -v opkg >/dev/null; then
		echo "opkg update && opkg install $*"
	else
		echo "apk update && apk add $*"
	fi
}

check_python() {
	python=python$KIT_PYTHON
	missing=''
	if ! command -v "$python" >/dev/null && command -v python3 >/dev/null; then
		fail "this kit needs Python $KIT_PYTHON, but this machine has $(python3 -V 2>&1); take the kit for that version"
	fi
	for need in $KIT_NEEDS; do
		# find_spec does not import, so one missing package does not make those that use it look missing.
		"$python" -I -S -c 'import sys, importlib.util as u; sys.exit(not u.find_spec(sys.argv[1]))' "${need#*:}" \
			2>/dev/null || missing="$missing ${need%:*}"
	done
	[ -z "$missing" ] || fail "parts of Python $KIT_PYTHON are missing. Run: $(how_to_install "${missing# }")"

	# The name that Python expects of a native module says which C library it was built for.
	case $("$python" -I -S -c 'import _imp; print(_imp.extension_suffixes()[0])') in
	*-"$KIT_MACHINE"-linux-musl.so) libc=musl ;;
	*-"$KIT_MACHINE"-linux-gnu.so) libc=glibc ;;
	*) fail "$python is not built for $KIT_ARCHITECTURE Linux" ;;
	esac
	[ "$libc" = "$KIT_LIBC" ] ||
		fail "this kit is for $KIT_LIBC; this machine needs the $KIT_ARCHITECTURE-$libc-py$KIT_PYTHON kit"
}

check_digests() {
	report=$(cd "$1" && wanted_digests | sha256sum -c 2>&1) ||
		fail "files in $1 are damaged or missing:" "$(echo "$report" | grep -v ': OK$')"
}

check_settings() {
	if [ "$headless" = yes ] && [ "${EDGECONSOLE_CONSOLE:-0}${EDGECONSOLE_DEVICE_LISTEN-}" != 0 ]; then
		fail "$config turns on the console or a device port, which a headless install lacks; use --with-web"
	fi
}

# One that was started by hand would lose its files, or go on with the jobs that cron gets back.
check_for_another_server() {
	if is_in_use "$data" && [ -z "$(service_pid)" ]; then
		fail "an edgeconsole that is not the service runs on $data; stop it first"
	fi
}

check_data_disk() {
	[ ! -f "$database" ] || return 0
	reason=$("$python" -I -S -c 'import sys; sys.path.insert(0, sys.argv[1])
from edgeconsole.store.mounts import why_away
print(why_away(sys.argv[2]) or "")' "$kit/lib" "$data" 2>/dev/null) || return 0
	[ -z "$reason" ] || fail "the disk that holds $data is away: $reason"
}

check_space() {
	need_space /usr/lib $(($(cd "$kit" && files_to_copy | xargs cat | wc -c) / 1024))
	if [ -f "$database" ]; then need_space "$data" $(($(wc -c <"$database") / 1024)); fi
}

# Loads the server and the native libraries, and makes a database away from the real data. A server that
# cannot load keeps trying, and would pass for one that runs.
check_that_it_runs() {
	trial=$(mktemp -d)
	modules='blake3, nacl.secret, edgeconsole.process.server, edgeconsole.tasks.runs.exchange'
	[ "$headless" = yes ] || modules="$modules, edgeconsole.web.server.connections"
	report=$(
		"$python" -I -S -c "import sys; sys.path.insert(0, sys.argv[1]); import $modules" "$1/lib" 2>&1 &&
			env -i PATH="$PATH" EDGECONSOLE_DATA="$trial" "$1/bin/edgeconsole" task list 2>&1
	) && runs=yes || runs=no
	rm -rf "$trial"
	[ "$runs" = yes ] || fail "version $KIT_VERSION does not run on this machine:" "$report"
}
