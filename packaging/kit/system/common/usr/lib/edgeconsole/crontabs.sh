# shellcheck shell=sh
# Moves taken-over crontab lines between edgeconsole and cron, in shell alone: it is needed most when
# Python is gone. hand_back and take_again take the data folder, and succeed only if a crontab changed.

TAKEN_OVER_MARK='#edgeconsole# '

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

# Notes each line in DATA/handed-back: the tasks stay enabled, so an install must take the lines again.
hand_back() {
	taken_over_crontabs "$1" | while IFS= read -r crontab; do
		if [ -d "$1" ]; then
			CRONTAB=$crontab awk -v mark="$TAKEN_OVER_MARK" '
				index($0, mark) == 1 { print ENVIRON["CRONTAB"] "\t" substr($0, length(mark) + 1) }
			' "$crontab" | (umask 077 && cat >>"$1/handed-back")
		fi
		rewrite_crontab "$crontab" sed "s/^$TAKEN_OVER_MARK//" && echo "Cron runs the lines in $crontab again."
	done | grep .
}

take_again() {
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

# For boot: the lines belong to edgeconsole if it can run, and else to cron.
follow_the_install() {
	. /usr/lib/edgeconsole/settings.sh
	[ -f "$EDGECONSOLE_DATA/handed-back" ] || [ -n "$(taken_over_crontabs "$EDGECONSOLE_DATA")" ] || return 0
	if /usr/bin/edgeconsole --version >/dev/null 2>&1; then
		take_again "$EDGECONSOLE_DATA"
	else
		hand_back "$EDGECONSOLE_DATA"
	fi
}

# Debian's cron notices by itself.
tell_cron() {
	if [ -f /etc/rc.common ] && /etc/init.d/cron enabled; then /etc/init.d/cron restart; fi
}
