# shellcheck shell=sh
# How much of a disk some files will take. The .ipk's preinst uses it too.

SPARE_KIB=512

# What the disk of the folder $1 makes of a kit: compressed with zlib or with LZO, or rounded up to blocks.
# OpenWrt's root is an overlay, whose files go to the disk on /overlay.
percent_stored() {
	awk -v folder="$(df -kP "$1" | awk 'NR == 2 { print $NF }')" '
		{ types[$2] = $3 }
		END {
			type = types[types[folder] == "overlay" ? "/overlay" : folder]
			print (type == "jffs2" ? 59 : type == "ubifs" ? 70 : 110)
		}
	' /proc/mounts
}

# Usage: need_space FOLDER KIB
need_space() {
	needed=$(($2 * $(percent_stored "$1") / 100 + SPARE_KIB))
	free=$(df -kP "$1" | awk 'NR == 2 { print $4 }')
	[ -n "$free" ] || fail "df cannot tell how much space $1 has"
	[ "$free" -ge "$needed" ] || fail "$1 has $free KiB free, and $needed KiB are needed"
}
