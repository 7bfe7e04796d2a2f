# shellcheck shell=sh
# For when the LuCI app's files have been added or removed.

PAGE_LINK=/www/luci-static/edgeconsole

link_the_page() {
	ln -sfn /var/run/edgeconsole-luci/page "${IPKG_INSTROOT-}$PAGE_LINK"
}

# Usage: follow_luci_app present|absent
follow_luci_app() {
	if [ "$1" = present ]; then
		link_the_page
	else
		rm -rf "$PAGE_LINK" /var/run/edgeconsole-luci
		rmdir /www/luci-static/resources/view/edgeconsole 2>/dev/null || true
	fi
	rm -f /tmp/luci-indexcache*
	# Those who are signed in get the app's rights.
	[ ! -x /etc/init.d/rpcd ] || /etc/init.d/rpcd reload
}

# The server opens its socket for LuCI, or leaves it out, only as it starts.
restart_if_running() {
	if /etc/init.d/edgeconsole running; then /etc/init.d/edgeconsole restart; fi
}
