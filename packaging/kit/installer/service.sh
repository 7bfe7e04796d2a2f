# shellcheck shell=sh disable=SC2034,SC2154
# How install.sh deals with procd or systemd, and with the files that live outside the kit's folder.

KEEP_LIST=/lib/upgrade/keep.d/edgeconsole
START_SECONDS=20

if [ -f /etc/openwrt_release ]; then
	system=openwrt init=procd config=/etc/config/edgeconsole log_command='logread -e edgeconsole'
else
	system=debian init=none config=/etc/default/edgeconsole log_command='journalctl -u edgeconsole'
	if [ -d /run/systemd/system ]; then init=systemd; fi
fi

# Prints "SOURCE DESTINATION" for each, with SOURCE inside the kit in the folder $1.
system_files() {
	sed -n -E "s,^[0-9a-f]*  (system/(common|$system)(/.*)),\\1 \\3,p" "$1/MANIFEST"
}

place_system_files() {
	system_files "$1" | while read -r source destination; do
		if [ "$destination" = "$config" ] && [ -e "$config" ]; then continue; fi
		mkdir -p "${destination%/*}"
		cp -p "$1/$source" "$destination.new"
		mv -f "$destination.new" "$destination"
	done
	[ "$init" != systemd ] || systemctl daemon-reload
}

# The keep list stays as long as the data does, or a firmware upgrade would drop it.
remove_system_files() {
	system_files "$1" | while read -r source destination; do
		[ "$destination" = "$config" ] || [ "$destination" = "$KEEP_LIST" ] || rm -f "$destination"
	done
	[ "$init" != systemd ] || systemctl daemon-reload
}

service_enable() {
	case $init in
	procd) /etc/init.d/edgeconsole enable && /etc/init.d/edgeconsole-crontabs enable ;;
	systemd) systemctl --quiet enable edgeconsole.service ;;
	esac
}

service_disable() {
	case $init in
	procd) rm -f /etc/rc.d/[SK][0-9][0-9]edgeconsole /etc/rc.d/S[0-9][0-9]edgeconsole-crontabs ;;
	systemd)
		[ ! -f /usr/lib/systemd/system/edgeconsole.service ] ||
			systemctl --quiet disable edgeconsole.service edgeconsole.socket edgeconsole-device.socket
		;;
	esac
}

service_start() {
	case $init in
	procd) /etc/init.d/edgeconsole start ;;
	systemd)
		# shellcheck disable=SC2086
		systemctl start $stopped_sockets edgeconsole.service
		;;
	esac 8<&-
}

# Prints nothing unless the service has a process.
service_pid() {
	case $init in
	procd) ubus call service list '{"name":"edgeconsole"}' | sed -n 's/.*"pid": *\([0-9]*\).*/\1/p' ;;
	systemd) systemctl show --property=MainPID --value edgeconsole.service | sed '/^0$/d' ;;
	esac
}

# Running, or meant to be: an upgrade may be the cure for a version that keeps crashing.
service_is_wanted() {
	[ -z "$(service_pid)" ] || return 0
	case $init in
	procd) /etc/init.d/edgeconsole enabled ;;
	systemd) systemctl --quiet is-enabled edgeconsole.service ;;
	esac
}

stopped_sockets=''

service_stop() {
	pid=$(service_pid)
	case $init in
	procd) [ ! -x /etc/init.d/edgeconsole ] || /etc/init.d/edgeconsole stop 2>/dev/null || true ;;
	systemd)
		# A connection to a socket would start the service again in the middle of the switch.
		for socket in edgeconsole.socket edgeconsole-device.socket; do
			if systemctl --quiet is-active "$socket"; then stopped_sockets="$stopped_sockets $socket"; fi
		done
		# shellcheck disable=SC2086
		[ ! -f /usr/lib/systemd/system/edgeconsole.service ] || systemctl stop $stopped_sockets edgeconsole.service
		;;
	esac
	# procd answers before the process has gone, and kills it if it lingers.
	while [ -n "$pid" ] && kill -0 "$pid" 2>/dev/null; do sleep 1; done
}

# One process must hold the data folder for three looks in a row: one that crashes is respawned under a new id.
service_stays_up() {
	looks=0 last_pid='' seconds=0
	while [ "$looks" -lt 3 ]; do
		[ "$seconds" -lt "$START_SECONDS" ] || return 1
		sleep 1
		seconds=$((seconds + 1))
		pid=$(service_pid)
		[ "$pid" = "$last_pid" ] || looks=0
		last_pid=$pid
		if [ -n "$pid" ] && edgeconsole status --json 2>/dev/null | grep -Eq '"state": *"(running|dozing)"'; then
			looks=$((looks + 1))
		fi
	done
}
