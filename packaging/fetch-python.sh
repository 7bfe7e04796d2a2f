#!/bin/sh
# Usage: fetch-python.sh 3.11|3.13 DIR
# Makes DIR/usr/bin/pythonVERSION from Debian's packages, unless that is done already.
set -eu

python=python$1
root=$2
work=$root/work
program=$root/usr/bin/$python
# shellcheck source=private-apt.sh
. "$(dirname "$0")/private-apt.sh"

mkdir -p "$root"
exec 8<"$root"
flock 8
[ ! -e "$root/ready" ] || exit 0
find "$root" -mindepth 1 -delete

if [ "$1" = 3.13 ]; then release=trixie; else release=bookworm; fi
start_apt "$release" "$(dpkg --print-architecture)"
unpack_packages "$python" libgcc-s1

# It needs its own release's C library. --argv0 makes sys.executable the script.
multiarch=$(uname -m)-linux-gnu
loader=$(echo "$root/lib/$multiarch"/ld-linux-*)
mv "$program" "$program.bin"
cat >"$program" <<END
#!/bin/sh
exec '$loader' --library-path '$root/lib/$multiarch:$root/usr/lib/$multiarch' --argv0 '$program' '$program.bin' "\$@"
END
chmod +x "$program"
"$program" -c 'import socket, zlib'
rm -rf "$work"
: >"$root/ready"
