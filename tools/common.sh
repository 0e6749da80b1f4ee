# shellcheck shell=bash disable=SC2034 # its variables are for the scripts that source it
# What the scripts share: installing what is missing, and building.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$root/build

# Debian and Ubuntu packages, each with the command or pkg-config module that shows it is there.
build_needs=(
    gcc:gcc g++:g++ cmake:cmake ninja-build:ninja
    libxxhash-dev:libxxhash libsystemd-dev:libsystemd libjansson-dev:jansson
    libcmocka-dev:cmocka zlib1g-dev:zlib libbz2-dev:/usr/include/bzlib.h liblzma-dev:liblzma
    libzstd-dev:libzstd libkissfft-dev:kissfft-float libncurses-dev:ncursesw
    libdlpack-dev:/usr/include/dlpack/dlpack.h
    libmicrohttpd-dev:libmicrohttpd libcurl4-gnutls-dev:libcurl libsndfile1-dev:sndfile
)

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

is_present() {
    if [[ $1 == /* ]]; then
        [[ -e $1 ]]
    else
        command -v "$1" >/dev/null || pkg-config --exists "$1" 2>/dev/null
    fi
}

# install_packages PACKAGE...
install_packages() {
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o Dpkg::Use-Pty=0)
    is_present apt-get || die "install what Debian calls $*, then run this again"
    if ((EUID != 0)); then
        is_present sudo || die "have root run: apt-get install $*"
        apt=(sudo "${apt[@]}")
    fi
    echo "Installing $*"
    # One unreachable third-party source fails the update, and need not stop us.
    "${apt[@]}" update || echo "Some package lists were not refreshed; going on" >&2
    "${apt[@]}" install -y --no-install-recommends "$@" >/dev/null
}

# install_missing PACKAGE:SIGN...
install_missing() {
    local need missing=()
    # Without it every library looks missing, and one could displace its twin, as curl's do.
    is_present pkg-config || install_packages pkg-config
    for need; do
        is_present "${need#*:}" || missing+=("${need%%:*}")
    done
    if ((${#missing[@]})); then
        install_packages "${missing[@]}"
    fi
}

# configure_tree FOLDER [CMAKE_OPTION]...
configure_tree() {
    local folder=$1 generator=(-G Ninja)
    shift
    if [[ -f $folder/CMakeCache.txt ]]; then
        generator=()
    fi
    cmake -S "$root" -B "$folder" "${generator[@]}" --log-level=WARNING "$@" >/dev/null
}

# build_tree FOLDER [TARGET]...: shows progress on a terminal, and elsewhere only what went wrong.
build_tree() {
    local folder=$1
    shift
    local command=(cmake --build "$folder" --parallel "$(nproc)" ${1:+--target} "$@")
    if [[ -t 1 ]]; then
        "${command[@]}"
    else
        "${command[@]}" | { grep -v '^\[[ 0-9/%]*\] ' || true; }
    fi
}
