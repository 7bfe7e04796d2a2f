# What the stand-ins for procd and systemd share: one service, with its id in a file, respawned until it is stopped.

service_pid() { cat /tmp/service.pid 2>/dev/null; }

start_supervised() {
	[ ! -e /tmp/service.wanted ] || return 0
	rm -f /tmp/service.ended
	# A supervisor that is waiting to respawn gives way to a newer one.
	echo $$ >/tmp/service.wanted
	(
		while [ "$(cat /tmp/service.wanted 2>/dev/null)" = $$ ]; do
			env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin "$@" &
			echo $! >/tmp/service.pid
			wait
			rm /tmp/service.pid
			: >/tmp/service.ended
			[ ! -e /tmp/service.wanted ] || sleep 2
		done
	) </dev/null >>/tmp/service.log 2>&1 8<&- &
	until [ -n "$(service_pid)" ] || [ -e /tmp/service.ended ]; do :; done
}

signal_supervised() {
	rm -f /tmp/service.wanted
	[ -z "$(service_pid)" ] || kill "$(service_pid)"
}
