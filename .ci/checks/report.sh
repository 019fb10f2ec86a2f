#!/usr/bin/env bash
# The report must work in a browser, and TensorBoard must read the events.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=scripts/packages.sh
source scripts/packages.sh

install_packages chromium fonts-dejavu-core
export QUADRILLE_BUILD_DIR=${QUADRILLE_BUILD_DIR:-build-ci/plain}
python=$(scripts/python-env.sh playwright tensorboard)
"$python" tests/results/check_report.py
"$python" tests/results/check_report_pictures.py
"$python" tests/results/check_events.py
