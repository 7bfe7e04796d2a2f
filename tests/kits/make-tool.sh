#!/bin/sh
# Usage: make-tool.sh amd64-musl|arm64-glibc|busybox DIR
# Makes, from Debian 12's archive, a CPython 3.11 for another platform or a BusyBox as bare as OpenWrt's.
# DIR/ready appears last, as a link to the program.
# Apt keeps its state inside DIR, so the machine's own packages are left alone.
set -eu

target=$1
dir=$2
work=$dir/work
here=$(dirname "$(readlink -f "$0")")

private_apt() {
	apt-get -qq -o Dir::State::Lists="$work/lists" -o Dir::State::status="$work/status" \
		-o Dir::Cache="$work" -o Dir::Etc::SourceParts="$work/sources" -o Dir::Etc::SourceList=/dev/null \
		-o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)" "$@"
}

unpack_arm64() {
	private_apt install --yes --download-only --no-install-recommends python3.11 libgcc-s1
	for package in archives/*.deb; do
		dpkg --extract "$package" "$dir/root"
	done
	# Without binfmt_misc the kernel cannot exec an arm64 file. -0 makes sys.executable this
	# script, so that a dozing server can exec its way back.
	cat >launcher <<-END
		#!/bin/sh
		exec qemu-aarch64-static -L '$dir/root' -0 '$dir/root/usr/bin/python3' '$dir/root/usr/bin/python3.11' "\$@"
	END
	chmod +x launcher
	mv launcher "$dir/root/usr/bin/python3"
	ln -s root/usr/bin/python3 "$dir/ready"
}

# Like OpenWrt's python3-light, the result has no OpenSSL, SQLite or ctypes.
build_musl() {
	private_apt source --download-only python3.11 zlib
	mkdir zlib python
	tar -xf zlib_*.orig.tar.bz2 -C zlib --strip-components=1
	tar -xf python3.11_*.orig.tar.gz -C python --strip-components=1
	export CC=musl-gcc
	(cd zlib && CFLAGS=-fPIC ./configure --static --prefix="$dir/root" && make install)
	cd python
	# Both would put glibc's headers on the search path, and the C modules would silently go missing.
	# shellcheck disable=SC2016
	sed -i 's/$CC --print-multiarch/true/' configure
	sed -i 's/self.add_multiarch_paths()/pass/' setup.py
	PKG_CONFIG_LIBDIR="$dir/root/lib/pkgconfig" ./configure --prefix="$dir/root" \
		--build=x86_64-linux-musl --without-ensurepip --disable-test-modules OPT='-O1 -DNDEBUG'
	make -j"$(nproc)"
	make install
	"$dir/root/bin/python3.11" -c 'import socket, zlib'
	ln -s root/bin/python3.11 "$dir/ready"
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
	make -j"$(nproc)" CC=musl-gcc EXTRA_CFLAGS="-idirafter $work/kernel-headers" CONFIG_PREFIX="$dir/root" install
	ln -s root/bin/busybox "$dir/ready"
}

rm -rf "$dir/root" "$dir/ready" "$work"
mkdir -p "$work/lists/partial" "$work/archives/partial" "$work/sources"
cd "$work"
: >status
sed 's/^Types: deb$/& deb-src/' /etc/apt/sources.list.d/debian.sources >sources/debian.sources
private_apt update
case $target in
arm64-glibc) unpack_arm64 ;;
amd64-musl) build_musl ;;
busybox) build_busybox ;;
*) echo "make-tool.sh: no recipe for $target" >&2 && exit 2 ;;
esac
rm -rf "$work"
