#!/usr/bin/env bash
# ONNX Runtime and the Python module must give the same samples as Quadrille.
set -euo pipefail
cd "$(dirname "$0")/../.."

export QUADRILLE_BUILD_DIR=${QUADRILLE_BUILD_DIR:-build-ci/plain}
python=$(scripts/python-env.sh onnx onnxruntime pyyaml)
"$python" -B tests/results/check_export.py
"$python" -B tests/results/check_pictures.py
"$python" -B tests/results/check_tables.py
