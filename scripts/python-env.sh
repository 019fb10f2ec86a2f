#!/usr/bin/env bash
# Prints the path of a Python that has PyTorch, for the checks and benchmarks that compare with it.
# Installs what is missing, and any further requirements that are given as arguments.
# QUADRILLE_PYTHON names an interpreter to use instead; nothing is installed into that.
set -euo pipefail

if [[ -n ${QUADRILLE_PYTHON:-} ]]; then
    echo "$QUADRILLE_PYTHON"
    exit
fi
root=$(dirname "$(realpath "$0")")/..
# shellcheck source=scripts/packages.sh
source "$root/scripts/packages.sh"
environment=$(realpath -m "$root/build-python")
if [[ ! -x $environment/bin/pip ]]; then
    install_packages python3-venv
    python3 -m venv "$environment"
fi
"$environment/bin/pip" install --quiet --disable-pip-version-check --no-compile \
    torch numpy scipy safetensors pillow "$@" >&2
echo "$environment/bin/python"
