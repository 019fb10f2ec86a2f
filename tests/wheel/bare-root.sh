#!/usr/bin/env bash
# As root, after ./run wheel: each way of installing must train the tutorial's table. The wheel and
# the .deb get a Debian root without a compiler, and pip builds from git on this machine.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=scripts/packages.sh
source scripts/packages.sh
install_packages debootstrap dpkg-dev file python3-venv

place=$(mktemp -d)
trap 'rm -rf --one-file-system "$place"' EXIT
root=$place/root
# shellcheck disable=SC1091
release=$(source /etc/os-release && echo "$VERSION_CODENAME")
# shellcheck disable=SC2016
mirror=$(apt-get indextargets --format '$(REPO_URI)' "Codename: $release" 'Origin: Debian' | sort -u | sed -n 1p)
debootstrap --variant=minbase --include=python3-venv "$release" "$root" "$mirror" >/dev/null

# The root has no network, so all that it installs is fetched beforehand.
inside() {
    # shellcheck disable=SC2016
    unshare --mount --net --pid --fork sh -ec \
        'ip link set lo up; mount -t proc proc "$0/proc"; exec chroot "$0" env -i HOME=/root \
        PATH=/v/bin:/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive sh -ec "$1"' "$root" "$1"
}
python3 -m venv "$place/venv"
"$place/venv/bin/pip" download --quiet --dest "$root/wheels" dist/quadrille-*.whl
cp configs/table.csv "$root"
inside 'if command -v cc gcc; then exit 1; fi
    python3 -m venv /v
    pip install --quiet --no-index --find-links /wheels quadrille
    python -W ignore -c "
import pandas, quadrille
model = quadrille.fit(pandas.read_csv(\"table.csv\"), \"wheel\", progress=False)
assert len(model.sample(100)) == 100 and model.scores[\"shapes\"] > 0.8"'
echo "the wheel: passed"

cpack --config "${QUADRILLE_BUILD_DIR:-build}/CPackConfig.cmake" -B "$place/deb" >/dev/null
cp "$place"/deb/quadrille_*.deb "$root/quadrille.deb"
apt-get -qq -y --download-only --no-install-recommends -o Dir::State::status="$root/var/lib/dpkg/status" \
    -o Dir::Cache::archives="$root/var/cache/apt/archives" install "$root/quadrille.deb"
# shellcheck disable=SC2016
inside 'rm -r /v; apt-get -qq -y --no-install-recommends install /quadrille.deb /var/cache/apt/archives/*.deb >/dev/null
    quadrille-master train table.csv --out deb >log 2>&1
    quadrille-master generate deb -o new.csv --sample-size 100
    test "$(wc -l <new.csv)" = 101'
echo "the .deb: passed"

"$place/venv/bin/pip" install --quiet "git+file://$PWD"
QUADRILLE_CACHE=$place/cache "$place/venv/bin/quadrille-master" train configs/table.csv \
    --out "$place/git" --set general.output_dir="$place" >"$place/log" 2>&1
echo "pip from git: passed"
