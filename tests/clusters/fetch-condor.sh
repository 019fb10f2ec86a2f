#!/usr/bin/env bash
# usage: fetch-condor.sh FOLDER
# Debian 12 has no HTCondor, so this unpacks Debian 13's with its libraries. Nothing is installed.
set -euo pipefail

root=$1 apt=$1.apt
[[ ! -e $root/complete ]] || exit 0
# shellcheck disable=SC2016
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
[[ -n $mirror ]] || { echo "apt knows no Debian mirror" && exit 1; }
rm -rf "$root"
mkdir -p "$apt"/{lists,cache/archives}/partial "$root"
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >"$apt/list"
: >"$apt/status"
get=(apt-get -qq -o "Dir::Etc::sourcelist=$apt/list" -o Dir::Etc::sourceparts=-
    -o "Dir::State::lists=$apt/lists" -o "Dir::State::status=$apt/status" -o "Dir::Cache=$apt/cache"
    -o APT::Sandbox::User=root)
"${get[@]}" update
"${get[@]}" install -y --download-only --no-install-recommends condor
for package in "$apt"/cache/archives/*.deb; do
    dpkg-deb -x "$package" "$root"
done

# The programs get the unpacked C library, at the place where the test mounts it.
usr=/tmp/fetched/usr
libraries=$usr/lib/$(uname -m)-linux-gnu
while read -r program; do
    loader=$(patchelf --print-interpreter "$program" 2>/dev/null) || continue
    patchelf --set-interpreter "$libraries/${loader##*/}" "$program"
    patchelf --force-rpath --set-rpath "$libraries:$usr/lib:$usr/lib/condor" "$program"
done < <(find "$root"/usr/{bin,sbin,libexec/condor} -type f -name 'condor*')
rm -rf "$apt"
touch "$root/complete"
