# Stands in for what OpenWrt does around a package's scripts.

for_each_service() {
	for script in $(grep '^/etc/init.d/' "${1%.*}.list"); do "$script" "$2"; done
}

# It starts a disabled service too.
default_postinst() {
	[ "$PKG_UPGRADE" = 1 ] || for_each_service "$1" enable
	for_each_service "$1" start
}

default_prerm() {
	[ "$PKG_UPGRADE" = 1 ] || for_each_service "$1" disable
	for_each_service "$1" stop
}
