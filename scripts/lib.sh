# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Paths and helpers that the other scripts source.

top=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
cache=${NPAMP_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/npamp}
export top cache

# Debian keeps modprobe and depmod outside an ordinary user's PATH.
PATH=$PATH:/usr/sbin:/sbin

say()
{
	printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die()
{
	say "$*"
	exit 1
}

# The scripts know Debian 12 and 13.  Any other system is treated as the newer.
is_debian_12()
{
	grep -qsx VERSION_CODENAME=bookworm /etc/os-release
}

# quietly LOG COMMAND...: show the command's output only if it fails.
quietly()
{
	local log=$1

	shift
	"$@" >"$log" 2>&1 && return
	tail -n 40 "$log" >&2
	die "$1 failed; its output is in $log"
}

# Private package lists: fresh when needed, and no privilege to update them.
apt_options=(-o "Dir::State::Lists=$cache/apt/lists" -o "Dir::Cache=$cache/apt"
	     -o APT::Sandbox::User=root)

# apt would fail, not wait, while another build updates them.
update_lists()
{
	mkdir -p "$cache/apt/lists/partial"
	quietly "$cache/apt/log" flock "$cache/apt" apt-get "${apt_options[@]}" update
}

# mirror LABEL: where the system's sources find that Debian archive.
mirror()
{
	# shellcheck disable=SC2016
	apt-get "${apt_options[@]}" indextargets --format '$(REPO_URI)' \
		"Origin: Debian" "Label: $1" | sed -n 1p | grep . ||
		die "the apt sources have no $1 archive"
}

# unpack FOLDER PACKAGE...
unpack()
{
	local into=$1 deb

	shift
	say "downloading $* into $cache"
	mkdir -p "$into"
	(cd "$into" && quietly "$cache/apt/log" \
		apt-get "${apt_options[@]}" download "$@")
	for deb in "$into"/*.deb; do
		dpkg -x "$deb" "$into"
		rm "$deb"
	done
}

# newer_keyring FOLDER: put there the keys of the releases after this one, for
# which the system's sources vouch, and print the file's name.
newer_keyring()
{
	unpack "$1" debian-archive-keyring
	echo "$1/usr/share/keyrings/debian-archive-keyring.gpg"
}

# mmdebstrap hands descriptors to dash, which takes none above 9.
bootstrap_debian()
{
	mmdebstrap "$@" 3>&- 4>&- 5>&- 9>&-
}

# once FOLDER COMMAND...: have the command fill the folder, unless it has.
once()
{
	local folder=$1

	shift
	[ ! -e "$folder/ready" ] || return 0
	mkdir -p "$cache"
	exec 9>"$folder.lock"
	flock 9
	[ ! -e "$folder/ready" ] || return 0
	rm -rf "$folder"
	mkdir "$folder"
	"$@"
	touch "$folder/ready"
}

# debian_source FOLDER PACKAGE: unpack Debian 13's signed source package as
# FOLDER/source, through package lists of its own.  The caller removes
# FOLDER/apt and FOLDER/source.
debian_source()
{
	local dir=$1 package=$2 keyring main security
	local apt_options=(-o "Dir::State::Lists=$dir/apt/lists" -o "Dir::Cache=$dir/apt"
			   -o APT::Sandbox::User=root)

	"$top/scripts/deps" source
	mkdir -p "$dir/apt/lists/partial" "$cache/apt"
	cd "$dir/apt" || return
	quietly "$dir/log" apt-get "${apt_options[@]}" update
	keyring=$(newer_keyring "$dir/apt")
	main=$(mirror Debian) || die "install the development files of $package yourself"
	security=$(mirror Debian-Security)
	cat >sources.list <<-EOT
	deb-src [signed-by=$keyring] $main trixie main
	deb-src [signed-by=$keyring] $security trixie-security main
	EOT
	apt_options+=(-o "Dir::Etc::SourceList=$dir/apt/sources.list" -o Dir::Etc::SourceParts=-)
	quietly "$dir/log" apt-get "${apt_options[@]}" --error-on=any update
	quietly "$dir/log" apt-get "${apt_options[@]}" source --download-only "$package"
	# apt has checked the files against the signed index.
	quietly "$dir/log" dpkg-source --no-check -x "$package"_*.dsc "$dir/source"
}

# fill_library PACKAGE BUILD: fetch the source, and run BUILD FOLDER in it.
fill_library()
{
	say "building $1 in $cache/$1, once"
	debian_source "$cache/$1" "$1"
	cd "$cache/$1/source" || return
	# The caller's make variables and job server are not for this build.
	unset MAKEFLAGS MFLAGS
	"$2" "$cache/$1"
	cd "$cache/$1" || return
	rm -rf apt source
}

# library_flags PACKAGE VERSION BUILD --cflags|--libs: print the flags of the
# system's library if it has that version, and otherwise those of a static build
# in the cache.  BUILD FOLDER installs it there, with lib/pkgconfig/PACKAGE.pc.
library_flags()
{
	case ${4-} in
	--cflags|--libs) ;;
	*) die "usage: scripts/$1 --cflags|--libs" ;;
	esac

	if ${PKG_CONFIG:-pkg-config} --atleast-version="$2" "$1"; then
		${PKG_CONFIG:-pkg-config} "$4" "$1"
		return
	fi
	once "$cache/$1" fill_library "$1" "$3"
	PKG_CONFIG_LIBDIR=$cache/$1/lib/pkgconfig pkg-config --static "$4" "$1"
}
