# What the stand-ins for procd and systemd share: one service, with its id in a file.

service_pid() { cat /tmp/service.pid 2>/dev/null; }

launch() {
	[ -z "$(service_pid)" ] || return 0
	(
		env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin "$@" &
		echo $! >/tmp/service.pid
		wait
		rm /tmp/service.pid
		: >/tmp/service.ended
	) </dev/null >>/tmp/service.log 2>&1 &
	until [ -n "$(service_pid)" ] || [ -e /tmp/service.ended ]; do :; done
}

start_supervised() { rm -f /tmp/service.ended && launch "$@"; }

signal_supervised() { [ -z "$(service_pid)" ] || kill "$(service_pid)"; }
