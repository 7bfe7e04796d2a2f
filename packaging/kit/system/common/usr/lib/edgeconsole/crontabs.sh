# shellcheck shell=sh
# Gives taken-over crontab lines back to cron, in shell alone: it is needed most when Python is gone.
# Their tasks stay enabled, so each line is noted, and a server that starts takes them again.

TAKEN_OVER_MARK='#edgeconsole# '
HANDED_BACK=/etc/edgeconsole.handed-back
# shellcheck disable=SC2034
NOT_HANDED_BACK='cron cannot have all of its lines back, so nothing was removed'

system_crontabs() {
	printf '%s\n' /etc/crontabs/* /var/spool/cron/crontabs/* /etc/crontab /etc/cron.d/*
}

# Usage: taken_over_crontabs DATA. Its list may be on a disk that is away or failing.
taken_over_crontabs() {
	{ cat "$1/taken-over" 2>/dev/null || system_crontabs; } | while IFS= read -r crontab; do
		if grep -qs "^$TAKEN_OVER_MARK" "$crontab"; then readlink -f "$crontab"; fi
	done | sort -u
}

# Usage: filter_file FILE COMMAND... A reader never sees half a file, and owner and mode stay.
# Both crons pass over a name that starts with a dot, and read the crontab again before their next minute.
filter_file() (
	file=$1 draft=${1%/*}/.edgeconsole.draft
	shift
	if cp -p "$file" "$draft" && "$@" <"$file" >"$draft" && sync && mv -f "$draft" "$file"; then
		sync
		return 0
	fi
	rm -f "$draft"
	echo "edgeconsole: could not rewrite $file" >&2
	return 1
)

# Replaces the notes of the crontab $1 with its taken-over lines.
note_lines() {
	(umask 077 && touch "$HANDED_BACK") || return
	# shellcheck disable=SC2016
	filter_file "$HANDED_BACK" env CRONTAB="$1" awk -v mark="$TAKEN_OVER_MARK" '
		index($0, ENVIRON["CRONTAB"] "\t") != 1
		END {
			while ((getline line <ENVIRON["CRONTAB"]) > 0)
				if (index(line, mark) == 1) print ENVIRON["CRONTAB"] "\t" substr(line, length(mark) + 1)
		}'
}

# Usage: hand_back DATA. It fails if a line is left to nobody.
hand_back() {
	taken_over_crontabs "$1" | while IFS= read -r crontab; do
		if note_lines "$crontab" && filter_file "$crontab" sed "s/^$TAKEN_OVER_MARK//"; then
			echo "Cron runs the lines in $crontab again."
		fi
	done
	[ -z "$(taken_over_crontabs "$1")" ]
}

# Before the service is stopped for a hand-back. Across a full minute, a job could run in both places, or neither.
wait_for_the_minute_to_turn() {
	[ -n "$(taken_over_crontabs "$1")" ] || return 0
	while second=$(date +%S) && { [ "$second" -ge 53 ] || [ "$second" -le 2 ]; }; do sleep 1; done
}

is_in_use() {
	[ -d "$1" ] && ! flock -n 7 7<"$1"
}

# Usage: hand_back_for_now DATA REASON
hand_back_for_now() {
	if [ -n "$(taken_over_crontabs "$1")" ] && ! is_in_use "$1"; then
		echo "Since $2, cron gets its lines back until edgeconsole can run them."
		hand_back "$1"
	fi
}

# For a boot, before cron starts. Usage: hand_back_unless_it_starts DATA COMMAND..., which says if it is enabled.
hand_back_unless_it_starts() {
	folder=$1
	shift
	if [ -z "$(taken_over_crontabs "$folder")" ]; then
		return 0
	elif ! /usr/bin/edgeconsole --version >/dev/null 2>&1; then
		hand_back_for_now "$folder" 'the program or its Python is missing'
	elif ! "$@"; then
		hand_back_for_now "$folder" 'the service is disabled'
	fi
}

# For a removal, which is refused before it stops the service if a line would be left to nobody.
can_hand_back() {
	taken_over_crontabs "$1" | while IFS= read -r crontab; do
		filter_file "$crontab" cat && note_lines "$crontab" || exit
	done
}
