"""A run folder, from which `master generate` draws samples."""

# mypy: disable-error-code="import-not-found,import-untyped"

import html
import json
import os
import re
import secrets
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml
from safetensors import safe_open

from . import frames
from .programs import InputError, run_master

_DTYPES, _DTYPES_FORMAT, _SCORES_FORMAT = "quadrille-dtypes.json", 1, 1


def _read_json(path: Path, newest_format: int) -> Any:
    contents = json.loads(path.read_bytes())
    if contents["format"] > newest_format:
        raise InputError(f"{path} has a newer format than this package reads; upgrade it")
    return contents


def _scaling(run: Path) -> Any:
    """None before the first checkpoint. It is the same in all of a run's generators."""
    for mixture in ("best", "ensemble"):
        for path in (run / mixture).glob("generator-*.safetensors"):
            file: Any = safe_open(path, framework="numpy")
            return json.loads(file.metadata()["scaling"])
    return None


def dtypes_as_learnt(run: Path, dtypes: dict[str, Any], to_store: bool) -> dict[str, Any]:
    scaling = _scaling(run)
    if "columns" not in dtypes or "columns" not in scaling:
        return dtypes
    # A long table's columns are NAME@STEP.
    step = r"@\d+$" if "steps" in scaling else ""
    learnt = {re.sub(step, "", c["name"]): c.get("categories") for c in scaling["columns"]}
    return {"columns": frames.as_learnt(dtypes["columns"], learnt, to_store)}


def keep_dtypes(run: Path, data: Path, dtypes: dict[str, Any]) -> None:
    """Does nothing unless the run is of that file, and has come as far as a mixture."""
    config = run / "config.yml"
    if not (dtypes and config.is_file() and _scaling(run)):
        return
    if yaml.safe_load(config.read_bytes())["dataloader"].get("path") == str(data):
        contents = {"format": _DTYPES_FORMAT, **dtypes_as_learnt(run, dtypes, to_store=True)}
        (run / _DTYPES).write_text(json.dumps(contents))


def _listed(values: Any) -> list[Any]:
    one = isinstance(values, str) or not isinstance(values, Iterable)
    return [values] if one else list(values)


def _like(samples: Any, dtype: str, shape: list[int]) -> Any:
    """The master's pictures are [N, C, H, W], and its rows and steps have an axis of values."""
    if samples.ndim > len(shape) + 1:
        samples = samples[:, 0] if samples.ndim == 4 and samples.shape[1] == 1 else samples[..., 0]
    elif samples.ndim == 4 and shape[0] != samples.shape[1] == shape[-1]:
        samples = np.moveaxis(samples, 1, -1)
    return samples.astype(dtype)


class Model:
    """What `fit` returns. `Model(folder)` opens any run, also one from the command line."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).absolute()
        self._given: dict[str, Any] = {}
        if not (self.folder / "scores.json").is_file():
            raise InputError(f"{folder} holds no run: it has no scores.json")

    def __repr__(self) -> str:
        return f"quadrille.Model({str(self.folder)!r})"

    def _repr_html_(self) -> str | None:
        report = self.folder / "report.html"
        if not report.is_file():
            return None
        page = html.escape(report.read_text(encoding="utf-8"))
        style = "width: 100%; height: 48em; border: 0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'

    @property
    def scores(self) -> dict[str, Any]:
        """The result's scores and their `features`, and under `floor` those of real data."""
        stored = _read_json(self.folder / "scores.json", _SCORES_FORMAT)

        def numbers(entry: Mapping[str, Any]) -> dict[str, Any]:
            return {key: value for key, value in entry.items() if isinstance(value, int | float)}

        result = numbers(stored.get("result") or stored.get("ensemble") or {})
        floor = numbers(stored.get("floor") or {})
        return {**result, "features": stored.get("features"), "floor": floor}

    def _dtypes(self) -> Any:
        path = self.folder / _DTYPES
        if not path.is_file():
            return {}
        stored = _read_json(path, _DTYPES_FORMAT)
        del stored["format"]
        # `fit` also knows the categories that no row had, unless the run was replaced since.
        current = self._given and dtypes_as_learnt(self.folder, self._given, to_store=True)
        if json.dumps(current) == json.dumps(stored):
            return dtypes_as_learnt(self.folder, self._given, to_store=False)
        return stored

    def sample(
        self,
        count: int,
        where: Mapping[Any, Any] | None = None,
        *,
        classes: str | int | Iterable[str | int] | None = None,
        seed: int | None = None,
    ) -> Any:
        """New samples: a DataFrame for a table, and otherwise an array, in the form of the input.

        where: by column, the value that a row must have, or a list of those that it may have.
        classes: the name of the pictures' class, or several that then take turns.
        seed: gives the same samples again. Without it, each call draws others.
        """
        dtypes, scaling = self._dtypes(), _scaling(self.folder)
        from_file = not dtypes and scaling is not None and scaling["kind"] == "table"
        is_frame = "columns" in dtypes or from_file
        arguments = ["generate", f"--mixture-source={self.folder}", f"--sample-size={count}"]
        arguments += [f"--seed={secrets.randbits(63) if seed is None else seed}"]
        arguments += ["--exact-text"] * is_frame
        if classes is not None:
            arguments += [f"--class={name}" for name in _listed(classes)]
        for column, wanted in (where or {}).items():
            if not (values := _listed(wanted)):
                raise InputError(f"where: the list for {column} is empty")
            cells = [frames.texts(pd.Series([value]))[0] for value in values]
            arguments += [f"--where={frames.spelt(column)}={cell}" for cell in cells]
        with tempfile.TemporaryDirectory(prefix="quadrille-") as scratch:
            path = Path(scratch, "samples.csv" if is_frame else "samples.npy")
            run_master([*arguments, f"--output-dir={path}"])
            if from_file:
                header = 0 if scaling["header"] else None
                return pd.read_csv(path, header=header, skip_blank_lines=False)
            if is_frame:
                return frames.read(path, dtypes["columns"])
            return _like(np.load(path), **dtypes["array"]) if dtypes else np.load(path)
