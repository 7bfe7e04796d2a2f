# shellcheck shell=sh disable=SC2034,SC2154
# How install.sh deals with procd or systemd, and with the files that live outside the kit's folder.

KEEP_LIST=/lib/upgrade/keep.d/edgeconsole
BOOT_UNIT=edgeconsole-crontabs.service
START_SECONDS=20

if [ -f /etc/openwrt_release ]; then
	system=openwrt init=procd config=/etc/config/edgeconsole log_command='logread -e edgeconsole'
else
	system=debian init=none config=/etc/default/edgeconsole log_command='journalctl -u edgeconsole'
	if [ -d /run/systemd/system ]; then init=systemd; fi
fi

has_luci() {
	[ "$system" = openwrt ] && [ -d /usr/share/luci/menu.d ]
}

can_have_luci_app() {
	has_luci && [ -f /usr/lib/ucode/socket.so ] && [ ! -f "$1/HEADLESS" ]
}

# Usage: listed_files KIT PARTS. Prints "SOURCE DESTINATION" for each, with SOURCE inside the kit.
listed_files() {
	sed -n -E "s,^[0-9a-f]*  (system/($2)(/.*)),\\1 \\3,p" "$1/MANIFEST"
}

system_files() {
	listed_files "$1" "common|$system"
	if can_have_luci_app "$1"; then listed_files "$1" luci; fi
}

# Takes out those of this installer's kit that the kit in $1 lacks, as after going back to an older one.
place_system_files() {
	placed=$(system_files "$1")
	echo "$placed" | while read -r source destination; do
		if [ "$destination" = "$config" ] && [ -e "$config" ]; then continue; fi
		mkdir -p "${destination%/*}"
		# With a dot, so that one which a power cut leaves is not taken for a hotplug script or a keep list.
		draft=${destination%/*}/.edgeconsole.draft
		cp -p "$1/$source" "$draft"
		mv -f "$draft" "$destination"
	done
	remove_system_files_but "$placed"
}

# The keep list stays as long as the data does, or a firmware upgrade would drop it.
remove_system_files_but() {
	listed_files "$kit" "common|$system|luci" | while read -r source destination; do
		case "$1 $config $KEEP_LIST " in
		*" $destination"[[:space:]]*) ;;
		*) rm -f "$destination" ;;
		esac
	done
	if [ "$init" = systemd ]; then
		[ -f "/usr/lib/systemd/system/$BOOT_UNIT" ] || rm -f "/etc/systemd/system/multi-user.target.wants/$BOOT_UNIT"
		systemctl daemon-reload
	elif has_luci; then
		if [ -f /www/cgi-bin/edgeconsole ]; then follow_luci_app present; else follow_luci_app absent; fi 8<&-
	fi
}

service_enable() {
	case $init in
	procd) /etc/init.d/edgeconsole enable ;;
	systemd) systemctl --quiet enable edgeconsole.service ;;
	esac
}

# Also for a service that is disabled: that is when cron needs its lines.
enable_boot_check() {
	case $init in
	procd) /etc/init.d/edgeconsole-crontabs enable ;;
	systemd) systemctl --quiet enable "$BOOT_UNIT" ;;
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
	procd) [ ! -x /etc/init.d/edgeconsole ] || EDGECONSOLE_INSTALLING=1 /etc/init.d/edgeconsole stop 2>/dev/null || true ;;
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
