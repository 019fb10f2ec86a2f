#!/usr/bin/env bash
# Generators go between Lipizzaner's files, Quadrille's and PyTorch without changing their samples.
set -euo pipefail
cd "$(dirname "$(realpath "$0")")/../.."
export OMP_NUM_THREADS=1 # PyTorch's threads spin while other checks have the cores
export QUADRILLE_CACHE=$PWD/build-ci/cache HF_HUB_OFFLINE=1
"$(scripts/python-env.sh)" tests/reference/test_convert.py build-ci/plain/bin
