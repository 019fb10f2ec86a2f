#!/usr/bin/env bash
# usage: fetch-image.sh FOLDER
# Makes a Debian base for the Dockerfile. The test's engine reaches no network, so the base gets the
# packages that the build needs as files, and apt installs them from there.
set -euo pipefail

root=$1
[[ ! -e $root/complete ]] || exit 0
# shellcheck source=scripts/packages.sh
source "$(dirname "$0")/../../scripts/packages.sh"
# shellcheck disable=SC2016
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
rm -rf --one-file-system "$root"
unshare --mount debootstrap --variant=minbase bookworm "$root" "$mirror"
get=(apt-get -qq -o "Dir=$root" -o "Dir::State::status=$root/var/lib/dpkg/status"
    -o APT::Sandbox::User=root)
"${get[@]}" update
"${get[@]}" install -y --download-only --no-install-recommends ca-certificates "${build_packages[@]}"
touch "$root/complete"
