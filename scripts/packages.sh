# shellcheck shell=bash disable=SC2034
# The system packages that Quadrille needs, under Debian's names. For `source`.

build_packages=(gcc libc6-dev cmake ninja-build libcivetweb-dev libcurl4-openssl-dev libcjson-dev
    libyaml-dev libpng-dev libjpeg-dev zlib1g-dev libssl-dev liblapacke-dev libdnnl-dev
    libstb-dev libexif-dev libtiff-dev libwebp-dev libzip-dev libcsv-dev libsqlite3-dev
    libunistring-dev)
data_packages=(dataset-fashion-mnist)
test_packages=(g++ libcmocka-dev iproute2 rsync)
bundle_packages=(patchelf xz-utils binutils)

is_installed() {
    # libcurl's flavours exclude each other, and any will do.
    local pattern=${1/#libcurl4-openssl-dev/libcurl4-*-dev}
    [[ $(dpkg-query --show --showformat='${db:Status-Abbrev}\n' "$pattern" 2>/dev/null) =~ (^|$'\n').i ]]
}

# Installs those of the packages that are missing. Without apt it lists them all, and goes on.
install_packages() {
    local package missing=() as_root=()
    if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
        echo "This system has no apt. Quadrille needs your system's equivalents of: $*" >&2
        return
    fi
    for package in "$@"; do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    echo "Installing the missing packages: ${missing[*]}" >&2
    if ((EUID != 0)); then
        if ! command -v sudo >/dev/null; then
            echo "That needs root. As root, run: apt-get install ${missing[*]}" >&2
            return 1
        fi
        as_root=(sudo)
    fi
    # One broken source need not stop an install from the others. apt fails where another apt
    # runs, so scripts that run side by side take turns.
    local in_turn=(flock --close /var/lib/dpkg "${as_root[@]}")
    "${in_turn[@]}" apt-get update -qq >&2 || true
    "${in_turn[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}
