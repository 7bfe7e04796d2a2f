# Stands in for what OpenWrt does around a package's scripts.

for_each_service() {
	for script in /etc/init.d/edgeconsole /etc/init.d/edgeconsole-crontabs; do "$script" "$1"; done
}

default_postinst() { for_each_service enable && for_each_service start; }

default_prerm() {
	[ "$PKG_UPGRADE" = 1 ] || for_each_service disable
	for_each_service stop
}
