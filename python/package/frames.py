"""A DataFrame as CSV for the master, and generated CSV back in that frame's dtypes.

A column's form is JSON: its `dtype`, and what else it takes to rebuild that.
"""

# mypy: disable-error-code="import-not-found,import-untyped"

import collections
import decimal
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from .programs import InputError

Form: TypeAlias = dict[str, Any]

_MOST_CATEGORIES = 1000
_TEXT_KINDS = ("string", "mixed", "mixed-integer")

# Nothing about a file that `write` made needs to be guessed.
SETTINGS = {
    "dataloader.header": True,
    "dataloader.delimiter": "comma",
    "dataloader.decimal": "point",
    "dataloader.totals": "keep",
}


def spelt(text: object) -> str:
    """As the master reads a cell or a column's name."""
    return unicodedata.normalize("NFC", str(text).strip())


def _kind(dtype: Any, values: Any) -> str:
    if isinstance(dtype, pd.PeriodDtype | pd.IntervalDtype):
        return "period" if isinstance(dtype, pd.PeriodDtype) else "interval"
    return str(pd.api.types.infer_dtype(values, skipna=True))


def _form(column: Any) -> Form:
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        categories = pd.Series(dtype.categories)
        return {
            "dtype": "category",
            "ordered": bool(dtype.ordered),
            "of": _form(categories),
            "categories": [spelt(text) for text in texts(categories)],
        }
    name = f"string[{dtype.storage}]" if str(dtype) == "string" else str(dtype)
    return {"dtype": name, "kind": _kind(dtype, column)}


def texts(column: Any) -> Any:
    """Blanks are empty."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        spellings = [*texts(pd.Series(column.cat.categories)), ""]
        return pd.Series(spellings, dtype=object).take(column.cat.codes).reset_index(drop=True)
    column = column.reset_index(drop=True)
    kind = _kind(column.dtype, column)
    if kind in ("datetime", "datetime64", "period"):
        times = column.dt.to_timestamp() if kind == "period" else pd.to_datetime(column)
        column = times.dt.tz_localize(None).dt.floor("us")
    elif kind in ("timedelta", "timedelta64"):
        column = pd.to_timedelta(column).dt.total_seconds()
    return column.astype(str).astype(object).where(column.notna(), "")


def _label(label: Any) -> Any:
    """As far as JSON can hold it."""
    if isinstance(label, tuple):
        return [_label(part) for part in label]
    return label if isinstance(label, int | float) else str(label)


def write(frame: Any, path: Path) -> list[Form]:
    """Gives the columns' forms, each with its `name` in the file and its `label`."""
    names = [spelt(label) for label in frame.columns]
    for name, count in collections.Counter(names).items():
        if count > 1 or not name:
            raise InputError(f"each column needs a name of its own, and {count} have {name!r}")
    columns = [frame.iloc[:, place] for place in range(len(names))]
    pd.DataFrame(dict(zip(names, map(texts, columns), strict=True))).to_csv(path, index=False)
    labels = map(_label, frame.columns.tolist())
    return [
        {"name": name, "label": label, **_form(column)}
        for name, label, column in zip(names, labels, columns, strict=True)
    ]


def text_columns(frame: Any) -> list[str]:
    """Those that the master must not take for numbers or dates, or it would invent values."""

    def holds_codes(column: Any) -> bool:
        categorical = isinstance(column.dtype, pd.CategoricalDtype)
        if not categorical and _kind(column.dtype, column) not in _TEXT_KINDS:
            return False
        values = pd.Series(texts(column).unique())
        if categorical:
            return len(values) <= _MOST_CATEGORIES
        # Numbers that rarely repeat were only read as text.
        repeats = len(values) <= min(_MOST_CATEGORIES, len(column) / 5)
        return repeats and bool(pd.to_numeric(values, errors="coerce").notna().any())

    return [spelt(label) for label, column in frame.items() if holds_codes(column)]


def as_learnt(forms: list[Form], learnt: Mapping[str, Any], to_store: bool) -> list[Form]:
    """`learnt` has the categories of each learnt column, if any. A run must store no others."""

    def settle(form: Form) -> Form:
        name = form["name"]
        if name not in learnt:
            return {**form, "categories": None, "made_up": True}
        if to_store and "categories" in form:
            seen = set(learnt[name] or ())
            return {**form, "categories": [c for c in form["categories"] if c in seen] or None}
        return form

    return [settle(form) for form in forms]


def _interval(text: str) -> Any:
    left, right = pd.to_numeric(text[1:-1].split(","))
    closed = {"(]": "right", "[)": "left", "[]": "both", "()": "neither"}[text[0] + text[-1]]
    return pd.Interval(left, right, closed)


def _times(cells: Any, form: Form) -> Any:
    times = pd.to_datetime(cells, format="ISO8601")
    if form["kind"] == "date":
        return times.dt.date.where(times.notna(), None)
    dtype = pd.api.types.pandas_dtype(form["dtype"])
    if form["kind"] == "period":
        return times.dt.to_period(dtype.freq)
    zone = getattr(dtype, "tz", None)
    return times.dt.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")


def _values(cells: Any, form: Form) -> Any:
    """`cells` are texts, and NaN where blank."""
    kind = form["kind"]
    if kind in ("datetime", "datetime64", "date", "period"):
        return _times(cells, form)
    if kind in ("timedelta", "timedelta64"):
        return pd.to_timedelta(cells.astype(float), unit="s")
    if kind in ("floating", "mixed-integer-float"):
        return cells.astype(float)
    convert: Any = {
        "integer": int,
        "boolean": "True".__eq__,
        "decimal": decimal.Decimal,
        "interval": _interval,
        "time": lambda text: pd.Timestamp(text).time(),
    }.get(kind, str)
    return pd.Series([None if pd.isna(cell) else convert(cell) for cell in cells], dtype=object)


def _categorical(cells: Any, form: Form) -> Any:
    if form["categories"] is None or not cells.dropna().isin(form["categories"]).all():
        return _column(cells, form["of"]).astype(pd.CategoricalDtype(ordered=form["ordered"]))
    categories = pd.Index(_column(pd.Series(form["categories"], dtype=object), form["of"]))
    places = {text: place for place, text in enumerate(form["categories"])}
    codes = cells.map(places).fillna(-1).astype(int)
    return pd.Series(pd.Categorical.from_codes(codes, categories, form["ordered"]))


def _column(cells: Any, form: Form) -> Any:
    try:
        if form["dtype"] == "category":
            return _categorical(cells, form)
        return _values(cells, form).astype(form["dtype"])
    except (ValueError, OverflowError):
        if not form.get("made_up"):
            raise
    # A made-up identifier may not fit the column's type.
    return pd.to_numeric(cells) if cells.str.isdigit().all() else cells


def read(path: Path, forms: list[Form]) -> Any:
    table = pd.read_csv(
        path, dtype=object, keep_default_na=False, na_values=[""], skip_blank_lines=False
    )
    columns = {
        tuple(form["label"]) if isinstance(form["label"], list) else form["label"]: form
        for form in forms
        if form["name"] in table
    }
    return pd.DataFrame({label: _column(table[f["name"]], f) for label, f in columns.items()})
