#!/usr/bin/env bash
# The launchers, against each real system that can start here.
set -euo pipefail
cd "$(dirname "$(realpath "$0")")/../.."
exec tests/clusters/run.sh build-ci/plain
