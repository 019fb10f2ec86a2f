#!/usr/bin/env python3
"""Fails if folders of the product include each other, or if one type's name is defined twice."""

import graphlib
import re
import sys
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FOLDERS = ("kernels", "common", "client", "master")
INCLUDE = re.compile(r'^#include "([^"]+/[^"]+)"', re.M)
TYPEDEF = re.compile(r"^(?:\}|typedef [^;(\n]*?) \*?(qd_\w+);", re.M)


def branches(source: Path, included: Path) -> tuple[Path, Path]:
    """The two folders where their paths part. A folder also stands for the files right in it."""
    ours, theirs = source.parent.parts, included.parent.parts
    shared = 0
    while shared < min(len(ours), len(theirs)) and ours[shared] == theirs[shared]:
        shared += 1
    return Path(*ours[: shared + 1]), Path(*theirs[: shared + 1])


def include_loops(sources: dict[Path, str]) -> list[str]:
    needs: dict[Path, dict[Path, str]] = defaultdict(dict)
    for path, text in sources.items():
        # Nothing includes a program's main.c, so it stands above its subfolders.
        for included in [] if path.name == "main.c" else INCLUDE.findall(text):
            folder, needed = branches(path, Path(included))
            if folder != needed:
                needs[folder].setdefault(needed, f"{path} includes {included}")
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError as error:
        loop = error.args[1]
        steps = [needs[folder][needed] for needed, folder in zip(loop, loop[1:], strict=False)]
        return ["folders include each other: " + "; ".join(steps)]
    return []


def repeated_types(sources: dict[Path, str]) -> list[str]:
    places = defaultdict(set)
    for path, text in sources.items():
        for name in TYPEDEF.findall(text):
            places[name].add(str(path))
    return [
        f"{name} is defined in {' and '.join(sorted(files))}"
        for name, files in places.items()
        if len(files) > 1
    ]


def main(root: Path) -> int:
    sources = {
        path.relative_to(root): path.read_text()
        for folder in FOLDERS
        for path in sorted((root / folder).rglob("*"))
        if path.suffix in (".c", ".h", ".cu", ".inc")
    }
    faults = include_loops(sources) + repeated_types(sources) if sources else ["no sources"]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT))
