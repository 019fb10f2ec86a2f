#!/usr/bin/env bash
# The scores' expected values are still those of torch-fidelity and prdc, and a pretrained model
# gives in the engine, and through the ONNX Runtime plug-in, what it gives in PyTorch.
set -euo pipefail
cd "$(dirname "$(realpath "$0")")/../.."
export OMP_NUM_THREADS=1 # PyTorch's threads spin while other checks have the cores
work=$PWD/build-ci/scores
programs=${QUADRILLE_PROGRAMS:-build-ci/plain/bin}

python=$(scripts/python-env.sh torchvision torch-fidelity prdc scikit-learn timm onnx onnxscript)
"$python" tests/common/score/expected.py --check
"$python" tests/common/score/resnet_features.py "$programs/master"

runtime=${QUADRILLE_ONNXRUNTIME:-$work/runtime}
if [[ ! -d $runtime/lib ]]; then
    if ! command -v micromamba >/dev/null; then
        echo "skipped: the ONNX plug-in needs micromamba, or QUADRILLE_ONNXRUNTIME" >&2
        exit
    fi
    micromamba create --yes --quiet --prefix "$runtime" --channel conda-forge 'onnxruntime-cpp=*=*cpu*'
fi
cmake -S . -B "$work/build" -G Ninja --log-level=ERROR -DQUADRILLE_CUDA=OFF -DQUADRILLE_TESTS=OFF \
    -DQUADRILLE_WERROR=ON -DQUADRILLE_ONNXRUNTIME="$runtime" >/dev/null
cmake --build "$work/build" --target quadrille-onnx >/dev/null
clang-tidy --quiet -p "$work/build" master/eval/onnx_runtime_plugin.c 2>&1 | sed '/ warnings\? generated\.$/d'
QUADRILLE_ONNX_PLUGIN=$work/build/lib/quadrille/quadrille-onnx \
    "$python" tests/common/score/onnx_features.py "$programs/master"
