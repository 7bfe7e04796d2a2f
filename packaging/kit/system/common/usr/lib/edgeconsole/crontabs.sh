# shellcheck shell=sh
# Gives taken-over crontab lines back to cron, in shell alone: it is needed most when Python is gone.
# Their tasks stay enabled, so each line is noted, and a server that starts takes them again.

TAKEN_OVER_MARK='#edgeconsole# '
HANDED_BACK=/etc/edgeconsole.handed-back
# The service's crontabs, known even while its data is away.
SERVICE_CRONTABS=/etc/edgeconsole.taken-over
# shellcheck disable=SC2034
NOT_HANDED_BACK='cron cannot have all of its lines back, so nothing was removed'

# Of the paths on standard input.
with_taken_lines() {
	while IFS= read -r crontab; do
		if grep -qs "^$TAKEN_OVER_MARK" "$crontab"; then readlink -f "$crontab"; fi
	done | sort -u
}

# Usage: taken_over_crontabs DATA
taken_over_crontabs() {
	cat "$1/taken-over" "$SERVICE_CRONTABS" 2>/dev/null | with_taken_lines
}

# For when the program itself goes, and no data folder will have a server. Usage: all_taken_over_crontabs DATA
all_taken_over_crontabs() {
	{
		taken_over_crontabs "$1"
		printf '%s\n' /etc/crontabs/* /var/spool/cron/crontabs/* /etc/crontab /etc/cron.d/*
	} | with_taken_lines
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

# Adds those taken-over lines of the crontab $1 that the notes lack.
note_lines() {
	(umask 077 && touch "$HANDED_BACK") || return
	# shellcheck disable=SC2016
	filter_file "$HANDED_BACK" env CRONTAB="$1" awk -v mark="$TAKEN_OVER_MARK" '
		{ noted[$0]++; print }
		END {
			while ((getline line <ENVIRON["CRONTAB"]) > 0) {
				note = ENVIRON["CRONTAB"] "\t" substr(line, length(mark) + 1)
				if (index(line, mark) == 1 && noted[note]-- <= 0) print note
			}
		}'
}

# Usage: uncomment CRONTAB [NUMBERS], where those are of lines to leave as they are.
uncomment() {
	script=''
	for number in ${2-}; do script="$script${number}b;"; done
	script="${script}s/^$TAKEN_OVER_MARK//"
	[ -n "$(sed -n "${script}p" "$1")" ] || return 0
	note_lines "$1" && filter_file "$1" sed "$script" && echo "Cron runs the lines in $1 again."
}

# For a removal. Usage: hand_back DATA. It fails if a line is left to nobody.
hand_back() {
	all_taken_over_crontabs "$1" | while IFS= read -r crontab; do uncomment "$crontab" || true; done
	[ -z "$(all_taken_over_crontabs "$1")" ]
}

# A removal is refused, before it stops the service, if a line would be left to nobody.
can_hand_back() {
	all_taken_over_crontabs "$1" | while IFS= read -r crontab; do filter_file "$crontab" cat || exit; done
}

# Usage: switched_off DATA CRONTAB. The numbers of the lines whose tasks are off, if that can still be read.
switched_off() (
	[ -f "$1/edgeconsole.db" ] && [ -f /usr/lib/edgeconsole/current/KIT ] || exit 0
	. /usr/lib/edgeconsole/current/KIT
	"python$KIT_PYTHON" -I -S -c 'import sys; sys.path.insert(0, "/usr/lib/edgeconsole/current/lib")
from edgeconsole.importers.crontab.lending import switched_off_lines
print(*switched_off_lines(*sys.argv[1:]))' "$1" "$2" 2>/dev/null || true
)

is_in_use() {
	[ -d "$1" ] && ! flock -n 7 7<"$1"
}

# Usage: hand_back_for_now DATA REASON
hand_back_for_now() {
	! is_in_use "$1" || return 0
	taken_over_crontabs "$1" | while IFS= read -r crontab; do
		uncomment "$crontab" "$(switched_off "$1" "$crontab")"
	done | sed "1i Since $2, cron gets its lines back until edgeconsole can run them."
}

# For a boot, before cron starts. Usage: hand_back_unless_it_starts DATA COMMAND..., which says if it is enabled.
hand_back_unless_it_starts() {
	folder=$1
	shift
	if [ -z "$(all_taken_over_crontabs "$folder")" ]; then
		return 0
	elif ! /usr/bin/edgeconsole --version >/dev/null 2>&1; then
		echo "The program or its Python is missing."
		hand_back "$folder"
	elif ! "$@"; then
		hand_back_for_now "$folder" 'the service is disabled'
	fi
}

# Usage: stop_warning DATA
stop_warning() {
	[ -z "$(taken_over_crontabs "$1")" ] ||
		echo "stopped: nothing runs the taken-over crontab lines until the service starts, or the next boot"
}

# Before the service is stopped for a hand-back. Across a full minute, a job could run in both places, or neither.
wait_for_the_minute_to_turn() {
	[ -n "$(taken_over_crontabs "$1")" ] || return 0
	while second=$(date +%S) && { [ "$second" -ge 53 ] || [ "$second" -le 2 ]; }; do sleep 1; done
}
