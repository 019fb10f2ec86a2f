"""Prints expected.inc: what independent implementations make of test_scores.c's points.

With --check, compares them with that file instead. Needs torch-fidelity, prdc and SciPy.
"""

import contextlib
import io
import re
import sys
from pathlib import Path

import numpy as np
import torch
from prdc import compute_prdc
from scipy.spatial.distance import cdist
from torch_fidelity.metric_fid import fid_features_to_statistics, fid_statistics_to_metric
from torch_fidelity.metric_isc import isc_features_to_metric
from torch_fidelity.metric_kid import kid_features_to_metric

# Points in a set, their size, and an offset that is added to every value.
CASES = [(300, 2, 0), (700, 9, 0), (2400, 40, 0), (60, 100, 0), (600, 16, 300)]
KID_BLOCK = 1000


def points(count, size, offset, generated):
    """As make_points in test_scores.c."""
    state, rows = 1 + generated, np.empty((count, size), np.float32)
    for row in rows:
        previous = 0.0
        for i in range(size):
            state = (state * 6364136223846793005 + 1442695040888963407) % 2**64
            unit = (state >> 11) / 2**53
            previous = 3 * unit + (0.4 if generated else 0.6) * previous * (1 if i % 3 else -1)
            row[i] = previous + offset
    return rows.astype(np.float64)


def kids(real, made):
    blocks = -(-len(real) // KID_BLOCK)
    return [
        kid_features_to_metric(
            torch.tensor(x), torch.tensor(y), kid_subsets=1, kid_subset_size=len(x), verbose=False
        )["kernel_inception_distance_mean"]
        for x, y in zip(np.split(real, blocks), np.split(made, blocks), strict=True)
    ]


def figures(real, made):
    statistics = [fid_features_to_statistics(torch.tensor(rows)) for rows in (real, made)]
    with contextlib.redirect_stdout(io.StringIO()):
        overlap = compute_prdc(real, made, nearest_k=5)
    blocks = kids(real, made)
    errors = np.abs(np.corrcoef(real.T) - np.corrcoef(made.T))
    nearest = np.sort(cdist(made, real), axis=1)
    return {
        "fid": fid_statistics_to_metric(*statistics, False)["frechet_inception_distance"],
        "inception_score": isc_features_to_metric(torch.tensor(made), splits=1, shuffle=False)[
            "inception_score_mean"
        ],
        "kid": np.mean(blocks),
        "kid_error": np.std(blocks, ddof=1) / np.sqrt(len(blocks)) if len(blocks) > 1 else 0,
        **overlap,
        "correlation_error": errors[np.triu_indices(len(errors), 1)].mean(),
        "nearest": nearest[:, 0].mean(),
        "next_nearest": nearest[:, 1].mean(),
    }


def header():
    lines = ["/* Written by expected.py. */", "/* clang-format off */"]
    for case in CASES:
        found = figures(points(*case, False), points(*case, True))
        fields = [f".{name} = {value:.9g}," for name, value in found.items()]
        lines.append("{{{}, {}, {},".format(*case))
        lines += [" " + " ".join(fields[i : i + 3]) for i in range(0, len(fields), 3)]
        lines.append("},")
    return "\n".join([*lines, "/* clang-format on */"])


def numbers(text):
    return [float(number) for number in re.findall(r"= ([^,]+),", text)]


if __name__ == "__main__":
    if sys.argv[1:] == ["--check"]:
        saved = Path(__file__).with_name("expected.inc").read_text()
        np.testing.assert_allclose(numbers(saved), numbers(header()), rtol=1e-5, equal_nan=False)
    else:
        print(header())
