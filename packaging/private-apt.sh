# shellcheck shell=sh disable=SC2154
# Fetches from Debian's archive with apt's state in the folder $work, so the machine's own packages are left alone.

# Usage: start_apt RELEASE ARCHITECTURE. It makes $work the current folder.
start_apt() {
	apt_architecture=$2
	mkdir -p "$work/lists/partial" "$work/archives/partial" "$work/sources"
	cd "$work" || exit
	: >status
	sed "s/^Types: deb$/& deb-src/; /^Suites:/s/bookworm\|trixie/$1/g" /etc/apt/sources.list.d/debian.sources \
		>sources/debian.sources
	private_apt update
}

private_apt() {
	apt-get -qq -o Dir::State::Lists="$work/lists" -o Dir::State::status="$work/status" \
		-o Dir::Cache="$work" -o Dir::Etc::SourceParts="$work/sources" -o Dir::Etc::SourceList=/dev/null \
		-o APT::Architecture="$apt_architecture" -o APT::Architectures="$apt_architecture" \
		-o APT::Sandbox::User="$(id -un)" "$@"
}

# Unpacks packages, and all that they need, into $root.
unpack_packages() {
	private_apt install --yes --download-only --no-install-recommends "$@"
	for package in archives/*.deb; do
		dpkg --extract "$package" "$root"
	done
	# Debian 13 has everything under /usr, and a program still names its loader in /lib.
	[ -e "$root/lib" ] || ln -s usr/lib "$root/lib"
}
