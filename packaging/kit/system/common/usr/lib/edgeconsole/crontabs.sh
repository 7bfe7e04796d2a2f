# shellcheck shell=sh
# Moves taken-over crontab lines between edgeconsole and cron, in shell alone: it is needed most when
# Python is gone. hand_back and take_again take the data folder, and succeed only if a crontab changed.

TAKEN_OVER_MARK='#edgeconsole# '
# Stands in for DATA/handed-back while its disk is away, as after a firmware upgrade that dropped the drivers.
SPARE_NOTES=/etc/edgeconsole.handed-back

# The folder that lists them may be on a disk that is gone, so OpenWrt's own crontabs always count.
taken_over_crontabs() {
	{
		cat "$1/taken-over" 2>/dev/null
		printf '%s\n' /etc/crontabs/*
	} | sort -u | while IFS= read -r crontab; do
		if grep -qs "^$TAKEN_OVER_MARK" "$crontab"; then printf '%s\n' "$crontab"; fi
	done
}

# Filters a crontab through a command. Cron never sees half a file, and owner and mode stay.
rewrite_crontab() (
	crontab=$(readlink -f "$1")
	draft=${crontab%/*}/.edgeconsole.draft
	shift
	if cp -p "$crontab" "$draft" && "$@" <"$crontab" >"$draft" && sync && mv -f "$draft" "$crontab"; then
		return 0
	fi
	rm -f "$draft"
	echo "edgeconsole: could not rewrite $crontab" >&2
	return 1
)

# Notes each line in DATA/handed-back: the tasks stay enabled, so the next start must take the lines again.
hand_back() {
	if [ -d "$1" ]; then notes=$1/handed-back; else notes=$SPARE_NOTES; fi
	taken_over_crontabs "$1" | while IFS= read -r crontab; do
		CRONTAB=$crontab awk -v mark="$TAKEN_OVER_MARK" '
			index($0, mark) == 1 { print ENVIRON["CRONTAB"] "\t" substr($0, length(mark) + 1) }
		' "$crontab" | (umask 077 && cat >>"$notes")
		rewrite_crontab "$crontab" sed "s/^$TAKEN_OVER_MARK//" && echo "Cron runs the lines in $crontab again."
	done | grep .
}

take_again() {
	if [ -f "$SPARE_NOTES" ]; then
		# Without the database there are no tasks to run those lines, so cron keeps them.
		[ ! -f "$1/edgeconsole.db" ] || (umask 077 && cat "$SPARE_NOTES" >>"$1/handed-back") || return 1
		rm "$SPARE_NOTES"
	fi
	[ -f "$1/handed-back" ] || return 1
	cut -f1 "$1/handed-back" | sort -u | while IFS= read -r crontab; do
		[ -f "$crontab" ] || continue
		# shellcheck disable=SC2016
		rewrite_crontab "$crontab" env CRONTAB="$crontab" NOTES="$1/handed-back" awk -v mark="$TAKEN_OVER_MARK" '
			BEGIN { while ((getline note <ENVIRON["NOTES"]) > 0) owed[note]++ }
			{ print (owed[ENVIRON["CRONTAB"] "\t" $0]-- > 0 ? mark : "") $0 }
		' || exit 1
		echo "edgeconsole runs its lines from $crontab again."
	done && rm "$1/handed-back"
}

# For a removal, which must not go on if any line would be left to nobody.
hand_back_all_or_none() {
	if hand_back "$1"; then tell_cron; fi
	[ -n "$(taken_over_crontabs "$1")" ] || return 0
	if take_again "$1"; then tell_cron; fi
	echo "edgeconsole: cron cannot have all of its lines back, so nothing was removed" >&2
	return 1
}

hand_back_unless_it_runs() {
	[ -n "$(taken_over_crontabs "$1")" ] && ! it_runs && hand_back "$1"
}

# For each start of the service: the lines belong to edgeconsole if it can run, and else to cron.
follow_the_install() {
	. /usr/lib/edgeconsole/settings.sh
	if { [ -f "$EDGECONSOLE_DATA/handed-back" ] || [ -f "$SPARE_NOTES" ]; } && it_runs; then
		take_again "$EDGECONSOLE_DATA"
	else
		hand_back_unless_it_runs "$EDGECONSOLE_DATA"
	fi
}

it_runs() {
	/usr/bin/edgeconsole --version >/dev/null 2>&1
}

# Debian's cron notices by itself.
tell_cron() {
	if [ -f /etc/rc.common ] && /etc/init.d/cron enabled; then /etc/init.d/cron restart; fi
}
