"""A DataFrame as CSV for the master, and generated CSV back in that frame's dtypes.

A column's form is JSON: its `dtype`, and what else it takes to rebuild that.
"""

# mypy: disable-error-code="import-not-found,import-untyped"

import decimal
import unicodedata
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

Form: TypeAlias = dict[str, Any]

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


def write(frame: Any, path: Path) -> list[Form]:
    """Gives the columns' forms, each with its `label`. The index is left out."""
    names = [spelt(label) for label in frame.columns]
    if len(set(names)) < len(names) or "" in names:
        raise ValueError("each column needs a name of its own")
    columns = [frame.iloc[:, place] for place in range(len(names))]
    pd.DataFrame(dict(zip(names, map(texts, columns), strict=True))).to_csv(path, index=False)
    labels = [label if isinstance(label, int) else str(label) for label in frame.columns.tolist()]
    return [{"label": a, **_form(b)} for a, b in zip(labels, columns, strict=True)]


def without_unlearnt(forms: list[Form], learnt: set[str]) -> list[Form]:
    """The categories of an identifier, or of an ignored column, must not be stored."""
    return [
        form if spelt(form["label"]) in learnt else {**form, "categories": None} for form in forms
    ]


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
    if form["categories"] is None:
        return _column(cells, form["of"]).astype("category")
    categories = pd.Index(_column(pd.Series(form["categories"], dtype=object), form["of"]))
    if categories.dtype.kind in "iufmM":
        # Many different numbers are learnt as a range, so one may fall between two categories.
        known = cells.dropna().reset_index(drop=True)
        order = categories.argsort()
        nearest = categories[order].get_indexer(_values(known, form["of"]).tolist(), "nearest")
        codes = pd.Series(-1, cells.index)
        codes[cells.notna()] = order[nearest]
    else:
        places = {text: place for place, text in enumerate(form["categories"])}
        codes = cells.map(places).fillna(-1).astype(int)
    return pd.Series(pd.Categorical.from_codes(codes, categories, form["ordered"]))


def _column(cells: Any, form: Form) -> Any:
    if form["dtype"] == "category":
        return _categorical(cells, form)
    values = _values(cells, form)
    return values.astype(form["dtype"])


def read(path: Path, forms: list[Form]) -> Any:
    table = pd.read_csv(
        path, dtype=object, keep_default_na=False, na_values=[""], skip_blank_lines=False
    )
    present = [form for form in forms if spelt(form["label"]) in table]
    return pd.DataFrame(
        {form["label"]: _column(table[spelt(form["label"])], form) for form in present}
    )
