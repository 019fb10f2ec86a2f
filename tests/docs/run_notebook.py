"""Runs a page's Python blocks as a notebook's cells, with short training on pictures."""

import ast
import re
import sys
from pathlib import Path

import pandas as pd
import quadrille

SMALLER = {"master.score_sample_size": 100, "trainer.params.score.features": "random"}


def fit(data, *arguments, real_fit=quadrille.fit, **flags):
    if not isinstance(data, pd.DataFrame):
        flags |= {"minutes": None, "iterations": 2, "settings": SMALLER}
    return real_fit(data, *arguments, **flags)


quadrille.fit = fit
cells = re.findall(r"^```python\n(.*?)^```", Path(sys.argv[1]).read_text(), re.S | re.M)
if not cells:
    sys.exit(f"{sys.argv[1]} has no Python")
names = {}
for cell in cells:
    *steps, last = ast.parse(cell).body
    shows = isinstance(last, ast.Expr)
    exec(compile(ast.Module(steps if shows else [*steps, last], []), "cell", "exec"), names)
    if shows:
        value = eval(compile(ast.Expression(last.value), "cell", "eval"), names)
        shown = value._repr_html_() if hasattr(value, "_repr_html_") else repr(value)
        if shown in (None, "None"):
            sys.exit(f"this cell shows nothing:\n{cell}")
