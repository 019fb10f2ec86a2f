#!/usr/bin/env bash
# ONNX Runtime and the Python module must give the same samples as Quadrille.
set -euo pipefail
cd "$(dirname "$0")/../.."
export OMP_NUM_THREADS=1 # PyTorch's threads spin while other checks have the cores

export QUADRILLE_BUILD_DIR=${QUADRILLE_BUILD_DIR:-build-ci/plain}
python=$(scripts/python-env.sh onnx onnxruntime pyyaml)
"$python" tests/results/check_export.py
"$python" tests/results/check_pictures.py
"$python" tests/results/check_tables.py
