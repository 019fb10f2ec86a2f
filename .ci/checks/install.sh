#!/usr/bin/env bash
# The .deb, unpacked away from the checkout, must train a short form of the demo, and its manual and
# completion must know every command and flag.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=scripts/packages.sh
source scripts/packages.sh

fail() {
    echo "install: $*" >&2
    exit 1
}

# completions WORD...: what bash offers for the last word, one a line.
completions() {
    COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMPREPLY=()
    _quadrille "$1" "${@: -1}" "${@: -2:1}"
    printf '%s\n' "${COMPREPLY[@]}"
}

# knows PROGRAM [COMMAND]
knows() {
    local flags flag page
    flags=$("$@" --help | sed -nE 's/^  (-., |    )(--[a-z-]+).*/\2/p')
    page=$(MANWIDTH=200 man -l "usr/share/man/man1/$1.1")
    [[ -n $flags ]] || fail "$* lists no flags"
    for flag in $flags; do
        [[ $page == *"$flag"* ]] || fail "the man page lacks $flag of $*"
        grep -qx -- "$flag" <<<"$(completions "$@" --)" || fail "completion lacks $flag of $*"
    done
}

install_packages dpkg-dev file man-db "${data_packages[@]}"
build=$(realpath "${QUADRILLE_BUILD_DIR:-build-ci/plain}")
commit=$(git rev-parse --short=12 HEAD)
place=$(mktemp -d)
trap 'rm -rf "$place"' EXIT
cd "$place"
cpack --config "$build/CPackConfig.cmake" -B . >/dev/null
dpkg-deb --extract quadrille_*.deb .
depends=$(dpkg-deb --field quadrille_*.deb Depends)
[[ $depends == *libsqlite3* && ! $depends =~ cuda|cublas|cudnn|onnx ]] || fail "Depends: $depends"
export PATH=$place/usr/bin:$PATH QUADRILLE_CACHE=$place/cache HF_HUB_OFFLINE=1

for program in master client; do
    version=$("quadrille-$program" --version)
    [[ $version == *"commit: $commit"* ]] || fail "$version is not from $commit"
    [[ $version == "$("$build/bin/$program" --version)" ]] || fail "a plug-in is missing: $version"
    warnings=$(man --warnings -l "usr/share/man/man1/quadrille-$program.1" 2>&1 >/dev/null)
    [[ -z $warnings ]] || fail "$warnings"
done

# shellcheck source=/dev/null
source usr/share/bash-completion/completions/quadrille-master
knows quadrille-client
knows quadrille-master
for command in $(completions quadrille-master "" | grep -v '^-'); do
    knows quadrille-master "$command"
done
[[ $(completions quadrille-master rep) == report ]] || fail "commands are not completed"
[[ $(completions quadrille-master report us) == usr ]] || fail "folders are not completed"
[[ $(completions quadrille-master --set grid.si) == grid.size= ]] || fail "keys are not completed"

quadrille-master --config usr/share/quadrille/configs/grid.yml --device cpu --out run \
    --set trainer.n_iterations=2 --set dataloader.n_batches=5 --set master.score_sample_size=100 \
    --set trainer.params.score.features=random --set trainer.params.score.score_sample_size=100 \
    >log 2>&1 || fail "the demo failed: $(cat log)"
for file in run/{report.html,ensemble/mixture-1.png} usr/share/{quadrille/python/quadrille.py,doc/quadrille/copyright}; do
    [[ -s $file ]] || fail "there is no $file"
done
echo "install: passed"
