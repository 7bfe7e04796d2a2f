#!/bin/sh
# Installs, upgrades or removes edgeconsole. It keeps to the applets and options of OpenWrt's BusyBox.
#
# Each version has a folder of its own in /usr/lib/edgeconsole, and the link `current` names the one
# in use, so an upgrade is one rename.

set -eu
umask 022
PATH=/usr/sbin:/usr/bin:/sbin:/bin
# The service reads its own settings, whatever the caller has exported.
for variable in $(env | sed -n 's/^\(EDGECONSOLE_[A-Z_]*\)=.*/\1/p'); do unset "$variable"; done

HOME_DIR=/usr/lib/edgeconsole
CURRENT=$HOME_DIR/current
# There while an install is under way, so that the service can clear up after a power cut.
UNFINISHED=$HOME_DIR/installing

kit=$(dirname "$(readlink -f "$0")")
# A relative folder in the settings must mean what it means to the service.
cd /
. "$kit/KIT"
. "$kit/installer/checks.sh"
# shellcheck source=installer/service.sh
. "$kit/installer/service.sh"
. "$kit/installer/space.sh"
. "$kit/system/openwrt/usr/lib/edgeconsole/luci.sh"
. "$kit/system/common/usr/lib/edgeconsole/crontabs.sh"

usage() {
	cat <<-END
		Usage: sh install.sh [--headless | --with-web]
		       sh install.sh --uninstall [--purge]

		  --headless   leave out the console, the LuCI app and the device routes;
		               later upgrades do so too
		  --with-web   add them to a headless install
		  --uninstall  remove the program and give taken-over crontab lines back to cron
		  --purge      also delete the settings, tasks, secrets and history
	END
}

fail() {
	printf 'install.sh: %s\n' "$@" >&2
	exit 1
}

# The manifest's lines for the files that this install gets.
wanted_digests() {
	awk -v headless="$headless" 'NR == FNR { web[$0]; next } headless == "no" || !($2 in web)' \
		"$kit/WEB_FILES" "$kit/MANIFEST"
}

wanted_files() {
	wanted_digests | cut -d' ' -f3
	echo MANIFEST
}

# The native libraries are most of a kit, and seldom change. These are the same in the installed version.
shared_files() {
	[ -n "$old" ] || return 0
	wanted_digests | grep '\.so[.0-9]*$' | (cd "$old" && sha256sum -c 2>/dev/null) | sed -n 's/: OK$//p'
}

files_to_copy() {
	wanted_files | SHARED=$shared awk '!index("\n" ENVIRON["SHARED"] "\n", "\n" $0 "\n")'
}

stage() {
	new=$(mktemp -d "$HOME_DIR/$KIT_VERSION.XXXXXX")
	chmod 755 "$new"
	files_to_copy | tar -C "$kit" -cf - -T - | tar -C "$new" -xof - || fail "could not copy the kit to $new"
	for file in $shared; do
		mkdir -p "$(dirname "$new/$file")"
		ln "$old/$file" "$new/$file" || cp "$kit/$file" "$new/$file"
	done
	# The kit may have been unpacked on a FAT stick, which keeps no modes.
	(
		cd "$new"
		wanted_files | xargs chmod 644
		wanted_files | grep -v '^lib/' | xargs awk 'FNR == 1 && /^#!/ { print FILENAME }' | xargs chmod 755
	)
	if [ "$headless" = yes ]; then : >"$new/HEADLESS"; fi
	check_digests "$new"
	check_that_it_runs "$new"
	sync
}

switch_to() {
	rm -f "$HOME_DIR/next"
	ln -s "${1##*/}" "$HOME_DIR/next"
	mv -fT "$HOME_DIR/next" "$CURRENT"
	place_system_files "$1"
	sync
}

remove_leftovers() {
	rm -rf "$snapshot" "$HOME_DIR/next"
	for folder in "$HOME_DIR"/[0-9]*; do
		[ "$folder" = "$(readlink -f "$CURRENT")" ] || rm -rf "$folder"
	done
}

# The service calls for this after a power cut. Whichever version `current` names is whole.
clear_up() {
	exec 8<"$HOME_DIR"
	flock -n 8 || return 0
	place_system_files "$kit"
	enable_boot_check
	remove_leftovers
	rm -f "$UNFINISHED"
	echo "edgeconsole: cleared up after an install that was cut short; version $KIT_VERSION is in use"
}

remove_program() {
	remove_system_files_but ''
	rm -rf "$HOME_DIR"
}

# A server that had to be killed leaves a journal, without which the database is not whole.
save_database() {
	mkdir -m 700 "$snapshot"
	cp -p "$database" "$snapshot"
	for file in "$database-journal" "$data/plan" "$data/claims" "$notes"; do
		[ ! -f "$file" ] || cp -p "$file" "$snapshot"
	done
	sync
	saved=yes
}

# The plan and the notes of runs belong with their database. Newer claims stay, so that no due time runs twice,
# unless the old version keeps none: they would then be out of date by the next upgrade.
restore_database() {
	rm -f "$database-journal" "$data/plan" "$notes"
	[ -f "$snapshot/claims" ] || rm -f "$data/claims"
	rm -f "$snapshot/claims"
	[ ! -f "$snapshot/notes" ] || mv -f "$snapshot/notes" "$notes"
	mv -f "$snapshot"/* "$data"
}

# Runs when an install ends early, for any reason.
roll_back() {
	set +e
	# The terminal may be gone, and that must not stop this half way.
	trap '' HUP INT TERM PIPE
	if [ "$switching" = yes ]; then
		service_stop
		if [ -z "$old" ]; then
			service_disable
			hand_back "$data"
			remove_program
		else
			switch_to "$old"
			rm -f "$HOME_DIR/last-data"
			# The new version may have migrated the database past what the old one reads.
			if [ "$saved" = yes ] && ! edgeconsole status --json 2>/dev/null | grep -q .; then
				restore_database
			fi
			[ "$should_run" = no ] || service_start
		fi
	fi
	remove_leftovers
	rm -f "$UNFINISHED"
	if [ -z "$old" ]; then
		rmdir "$HOME_DIR" 2>/dev/null
		echo "edgeconsole was not installed." >&2
	else
		echo "The installed version stays in use." >&2
	fi
	exit 1
}

install_kit() {
	old=''
	if [ -L "$CURRENT" ]; then old=$(readlink -f "$CURRENT"); fi
	if [ -z "$headless" ]; then
		if [ -f "$CURRENT/HEADLESS" ]; then headless=yes; else headless=no; fi
	fi
	check_machine
	check_python
	check_digests "$kit"
	check_settings
	check_data_disk
	shared=$(shared_files)
	# What a power cut left of another install may be what takes the room.
	if [ -d "$HOME_DIR" ]; then take_lock && remove_leftovers; fi
	check_space

	if [ ! -d "$HOME_DIR" ]; then mkdir "$HOME_DIR" && take_lock; fi
	check_for_another_server
	switching=no saved=no
	should_run=no
	if [ -z "$old" ] || service_is_wanted; then should_run=yes; fi
	trap roll_back EXIT
	trap 'exit 1' HUP INT TERM PIPE
	: >"$UNFINISHED"
	stage

	switching=yes
	service_stop
	if [ -n "$old" ] && [ -f "$database" ]; then save_database; fi
	switch_to "$new"
	if [ -z "$old" ]; then service_enable; fi
	enable_boot_check
	if [ "$init" != none ] && [ "$should_run" = yes ]; then
		service_start
		service_stays_up || fail "version $KIT_VERSION did not start; see: $log_command"
	fi

	trap - EXIT
	remove_leftovers
	rm -f "$UNFINISHED"
	echo "edgeconsole $KIT_VERSION is installed. Settings: $config. Next: edgeconsole doctor"
	if can_have_luci_app "$CURRENT"; then
		echo "In LuCI, it is under Services."
	elif has_luci && [ "$headless" = no ]; then
		echo "For the LuCI app, run this installer again after: $(how_to_install ucode-mod-socket)"
	fi
	[ "$init" != none ] || echo "Neither procd nor systemd runs here, so start it yourself: edgeconsole serve"
}

uninstall() {
	if [ -d "$HOME_DIR" ]; then take_lock; fi
	check_for_another_server
	can_hand_back "$data" || fail "$NOT_HANDED_BACK"
	wait_for_the_minute_to_turn "$data"
	service_stop
	hand_back "$data" || { service_start && fail "$NOT_HANDED_BACK"; }
	service_disable
	remove_program
	echo "edgeconsole is removed."
	if [ "$purge" = no ]; then
		echo "Its data stays in $data, and its settings in $config."
		return
	fi
	rm -f "$config" "$KEEP_LIST" "$KEEP_LIST-removed" "$HANDED_BACK" "$SERVICE_CRONTABS" /etc/edgeconsole.mount
	for folder in "$data" "${EDGECONSOLE_RUNTIME-}" "${EDGECONSOLE_EVIDENCE-}"; do
		case $(basename "$folder") in
		*edgeconsole*) rm -rf "$folder" ;;
		*) [ ! -d "$folder" ] || echo "$folder may hold other files too, so it is left for you to delete." ;;
		esac
	done
}

take_lock() {
	exec 8<"$HOME_DIR"
	flock -n 8 || fail "another install is under way"
}

action=install_kit headless='' purge=no
case $* in
'') ;;
--headless) headless=yes ;;
--with-web) headless=no ;;
--clear-up) action=clear_up ;;
--uninstall) action=uninstall ;;
'--uninstall --purge' | '--purge --uninstall') action=uninstall purge=yes ;;
-h | --help) usage && exit 0 ;;
*) usage >&2 && exit 2 ;;
esac

[ "$(id -u)" = 0 ] || fail "run this as root"
if [ -d "$CURRENT" ] && [ ! -L "$CURRENT" ]; then
	[ ! -e "$CURRENT/KIT" ] || fail "opkg installed edgeconsole here, so upgrade or remove it with opkg"
	# opkg may leave the folders of a package that it removed.
	rm -rf "$CURRENT"
fi
. "$kit/system/$system/usr/lib/edgeconsole/settings.sh"
data=$EDGECONSOLE_DATA
database=$data/edgeconsole.db
notes=${EDGECONSOLE_RUNTIME:-$data}/notes
snapshot=$database.before-upgrade
"$action"
