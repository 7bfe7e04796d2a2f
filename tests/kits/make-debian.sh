#!/bin/sh
# Usage: make-debian.sh DIR
# Makes a small Debian 12 with systemd and cron in DIR/root, and a kernel that boots it from NVMe with no initrd.
# DIR/ready appears last, as a link to that root.
set -eu

dir=$1
root=$dir/root
work=$dir/work
here=$(dirname "$(readlink -f "$0")")
. "$here/../../packaging/private-apt.sh"

rm -rf "$root" "$dir/ready" "$work"
start_apt bookworm amd64
archive=$(sed -n 's/^URIs: *//p' sources/debian.sources | head -n 1)
debootstrap --variant=minbase --include=systemd-sysv,dbus,cron,python3 bookworm "$root" "$archive"
rm -rf "$root/var/cache/apt" "$root/var/lib/apt/lists" "$root/usr/share/doc" "$root/usr/share/locale"

private_apt download linux-image-cloud-amd64
private_apt download "$(dpkg --field linux-image-cloud-amd64_*.deb Depends | cut -d' ' -f1)"
dpkg --extract linux-image-[0-9]*.deb kernel
mv kernel/boot/vmlinuz-* "$dir/kernel"

ln -s root "$dir/ready"
rm -rf "$work"
