"""`fit`: hands the data to `master train`, and shows its progress."""

# mypy: disable-error-code="import-not-found,import-untyped"

import datetime
import json
import os
import re
import sys
import tempfile
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml
from tqdm import tqdm

from . import frames
from .model import Model, keep_dtypes
from .programs import InputError, QuadrilleWarning, resolved_config, run_master

_PROGRESS = re.compile(r"iteration (\d+)/(\d+)(?:, (best [^,]+))?")


class _ProgressBar:
    def __init__(self, shown: bool) -> None:
        self.shown = shown
        self.bar: Any = None

    def follow(self, line: str) -> None:
        found = _PROGRESS.match(line)
        if not self.shown:
            return
        if found and self.bar is None:
            self.bar = tqdm(desc="training", initial=int(found[1]), total=int(found[2]))
        if found:
            self.bar.set_postfix_str(found[3] or "", refresh=False)
            self.bar.update(int(found[1]) - self.bar.n)
        elif line.startswith(("trainer.n_iterations:", "trained in")):
            self.close()
            print(line, file=sys.stderr)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()


def _write(data: Any, labels: Any, stem: Path) -> tuple[Path, dict[str, Any]]:
    """Gives a path for the master, and what `sample` needs to give samples the data's form."""
    if isinstance(data, str | os.PathLike):
        return Path(data), {}
    if isinstance(data, pd.DataFrame | pd.Series):
        path = stem.with_suffix(".csv")
        return path, {"columns": frames.write(pd.DataFrame(data), path)}
    array, path = np.asarray(data), stem.with_suffix(".npy" if labels is None else ".npz")
    if array.dtype.kind not in "biuf":
        raise TypeError(f"the data must be a path, a DataFrame or numbers, not {array.dtype}")
    if labels is None:
        np.save(path, array)
    else:
        np.savez(path, images=array, labels=np.asarray(labels))
    return path, {"array": {"dtype": array.dtype.name, "shape": array.shape[1:]}}


def _as_yaml(value: Any) -> str:
    def plain(other: Any) -> Any:
        return other.tolist() if isinstance(other, np.generic | np.ndarray) else os.fspath(other)

    return json.dumps(value, default=plain, ensure_ascii=False)


def _declare_texts(arguments: list[str], names: list[str]) -> list[str]:
    """Gives the type `text` to those of the columns that the user's own settings leave open."""
    config = resolved_config(arguments) if names else None
    if config is None:
        return []
    given = yaml.load(config, yaml.BaseLoader)["dataloader"].get("columns") or {}
    types = given if isinstance(given, dict) else {}
    for entry in given if isinstance(given, list) else []:
        types.update(entry if isinstance(entry, dict) else {entry: "auto"})
    unnamed = "auto" if isinstance(given, dict) else None
    types.update({name: "text" for name in names if types.get(name, unnamed) == "auto"})
    value = types if isinstance(given, dict) else [{name: kind} for name, kind in types.items()]
    return [f"--set=dataloader.columns={_as_yaml(value)}"]


def _with_hint(message: str, scratch: str) -> str:
    """The master speaks of flags and files, which the caller of `fit` has not seen."""
    hints = {
        "unknown flag": "arguments are flags, and other keys go in settings={...}",
        "--overwrite": "give resume=True or overwrite=True",
        "test_path: cannot read": "a run that had test_data needs the same again",
        "data.csv: line": "line 2 is the frame's first row",
        "dataloader.sha256": "a resume needs the same rows in the same order",
    }
    hint = next((hint for cue, hint in hints.items() if cue in message), None)
    return message.replace(f"{scratch}/", "") + (f" (in Python, {hint})" if hint else "")


def fit(
    data: Any,
    out: str | os.PathLike[str] | None = None,
    *,
    labels: Any = None,
    test_data: Any = None,
    settings: Mapping[str, Any] | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = True,
    **flags: object,
) -> Model:
    """Trains on a DataFrame, an array or a path, and keeps the run in the folder `out`.

    labels: for an array of pictures, each one's class as a whole number.
    test_data: held-out data for the scores, in the same form as `data`.
    settings: any keys of the config, such as {"dataloader.columns": {"zip": "category"}}.
    resume: go on from the checkpoint in `out`, if there is one.
    flags: those of `quadrille-master train` that take a value, such as minutes, iterations, grid,
        image_size, target, seed, device or config.
    """
    folder = Path(out or f"runs/{datetime.datetime.now():%Y-%m-%d_%H-%M-%S}")
    if labels is not None and (isinstance(data, str | os.PathLike) or np.ndim(data) < 3):
        raise InputError("labels are for an array of pictures")
    resumes = resume and (folder / "config.yml").is_file()
    if resume and overwrite:
        raise InputError("give resume or overwrite, not both")
    if resumes and flags.pop("minutes", None):
        message = "a resumed run keeps its length; to extend it, give iterations and not minutes"
        warnings.warn(message, QuadrilleWarning, stacklevel=2)
    bar = _ProgressBar(progress)
    # Not in the run folder, which must hold no identifiers.
    with tempfile.TemporaryDirectory(prefix="quadrille-") as scratch:
        path, dtypes = _write(data, labels, Path(scratch, "data"))
        flags["data"] = path
        if test_data is not None:
            flags["test_data"] = _write(test_data, None, Path(scratch, "test-data"))[0]
        given = {
            **(frames.SETTINGS if "columns" in dtypes else {}),
            **({"dataloader.channels": "stored"} if "array" in dtypes else {}),
            **(settings or {}),
        }
        arguments = ["train", f"--{'resume' if resumes else 'out'}={folder}"]
        arguments += ["--overwrite"] * overwrite
        arguments += [f"--set={key}={_as_yaml(value)}" for key, value in given.items()]
        arguments += [f"--{a.replace('_', '-')}={b}" for a, b in flags.items() if b is not None]
        if "columns" in dtypes:
            arguments += _declare_texts(arguments, frames.text_columns(pd.DataFrame(data)))
        try:
            run_master(arguments, bar.follow)
        except InputError as error:
            raise InputError(_with_hint(str(error), scratch)) from None
        except KeyboardInterrupt:
            hint = f"to go on, call fit again with out={str(folder)!r} and resume=True"
            raise KeyboardInterrupt(hint) from None
        finally:
            bar.close()
            keep_dtypes(folder, path, dtypes)
    model = Model(folder)
    model._given = dtypes
    return model
