#!/bin/sh
# Usage: make-tool.sh busybox|ARCHITECTURE-LIBC-pyVERSION DIR [PYTHON]
# Makes, from Debian's archive, a BusyBox as bare as OpenWrt's, or the CPython that a kit is for.
# Cross-compiling for arm64-musl takes PYTHON, the same release built for this machine.
# DIR/ready appears last, as a link to the program.
set -eu

target=$1
dir=$2
root=$dir/root
work=$dir/work
here=$(dirname "$(readlink -f "$0")")
python=python${target##*-py}
. "$here/../../packaging/private-apt.sh"

# Without binfmt_misc the kernel cannot exec an arm64 file. -0 makes sys.executable the
# script, so that a dozing server can exec its way back. The core is a common router's.
wrap_in_qemu() {
	program=$root/usr/bin/$python
	mv "$program" "$program.arm64"
	cat >"$program" <<-END
		#!/bin/sh
		exec qemu-aarch64-static -cpu cortex-a53 -L '$root' -0 '$program' '$program.arm64' "\$@"
	END
	chmod +x "$program"
}

# Like OpenWrt's python3-light, the result has no OpenSSL, SQLite or ctypes. Arguments go to configure.
build_on_musl() (
	private_apt source --download-only "$python" zlib
	mkdir zlib python
	tar -xf zlib_*.orig.tar.* -C zlib --strip-components=1
	tar -xf "$python"_*.orig.tar.?z -C python --strip-components=1
	(cd zlib && CFLAGS='-O1 -fPIC' ./configure --static --prefix="$root/usr" && make install)
	cd python
	# Both would put glibc's headers on the search path, and the C modules would silently go missing.
	# shellcheck disable=SC2016
	sed -i 's/$CC --print-multiarch/true/' configure
	[ ! -f setup.py ] || sed -i 's/self.add_multiarch_paths()/pass/' setup.py
	PKG_CONFIG_LIBDIR="$root/usr/lib/pkgconfig" ./configure --prefix="$root/usr" --build=x86_64-linux-musl \
		--without-ensurepip --disable-test-modules --without-static-libpython \
		CPPFLAGS="-I$root/usr/include" LDFLAGS="-L$root/usr/lib" OPT='-O1 -DNDEBUG -fwrapv' "$@"
	make -j"$(nproc)"
	make install
)

cross_build_on_musl() {
	unpack_packages musl-dev
	sed "s,/usr/\(lib\|include\)/aarch64-linux-musl,$root&,g" "$root"/usr/lib/aarch64-linux-musl/musl-gcc.specs >specs
	ln -sf "$(find "$root" -type f -name libc.so)" libc.so
	export CC="aarch64-linux-gnu-gcc -specs=$work/specs -L$work -mno-outline-atomics" CHOST=aarch64-linux-gnu
	build_on_musl --host=aarch64-linux-musl --with-build-python="$1" READELF=aarch64-linux-gnu-readelf \
		ac_cv_buggy_getaddrinfo=no ac_cv_file__dev_ptmx=yes ac_cv_file__dev_ptc=no
}

# Debian's own build has applets and options that OpenWrt's lacks, so it would let too much pass.
build_busybox() {
	private_apt source --download-only busybox
	tar -xf busybox_*.orig.tar.bz2 --strip-components=1
	mkdir kernel-headers
	ln -s /usr/include/linux /usr/include/asm-generic /usr/include/x86_64-linux-gnu/asm kernel-headers
	make allnoconfig
	grep -v '^#' "$here/busybox-options" | xargs -n1 | while read -r option; do
		grep -q "CONFIG_${option}[ =]" .config
		sed -i "s/^# CONFIG_$option is not set/CONFIG_$option=y/" .config
	done
	yes '' | make oldconfig
	make -j"$(nproc)" CC=musl-gcc EXTRA_CFLAGS="-idirafter $work/kernel-headers" CONFIG_PREFIX="$root" install
}

rm -rf "$root" "$dir/ready" "$work"
if [ "$python" = python3.13 ]; then release=trixie; else release=bookworm; fi
start_apt "$release" arm64
case $target in
busybox) build_busybox ;;
# CPython finds pidfd_open only if the kernel's headers are at hand, as they are when OpenWrt builds it.
amd64-musl-py3.11) export CC='musl-gcc -include sys/syscall.h' && build_on_musl ;;
amd64-musl-*) export CC=musl-gcc && build_on_musl ;;
arm64-musl-*) cross_build_on_musl "$3"; wrap_in_qemu ;;
arm64-glibc-*) unpack_packages "$python" libgcc-s1; wrap_in_qemu ;;
*) echo "make-tool.sh: no recipe for $target" >&2 && exit 2 ;;
esac
if [ "$target" = busybox ]; then
	ln -s root/bin/busybox "$dir/ready"
else
	"$root/usr/bin/$python" -c 'import socket, zlib'
	ln -s "root/usr/bin/$python" "$dir/ready"
fi
rm -rf "$work"
