#!/usr/bin/env bash
# The PyTorch steps that the benchmark is compared with must all compute the same thing.
set -euo pipefail
cd "$(dirname "$0")/../.."

"$(scripts/python-env.sh)" tests/bench/pytorch_steps.py check
