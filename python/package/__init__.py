"""Trains GANs on your own pictures and tables.

model = quadrille.fit(frame_or_array_or_path, out="runs/first")
rows = model.sample(1000)
"""

import importlib.util
from typing import Any

from .model import Model
from .programs import InputError, QuadrilleError, QuadrilleWarning
from .training import fit

__all__ = ["InputError", "Model", "QuadrilleError", "QuadrilleWarning", "fit"]

_FROM_PYTORCH = ("Mixture", "Network", "build", "load", "load_network")


def __getattr__(name: str) -> Any:
    """PyTorch is imported only for the names that need it."""
    if name not in _FROM_PYTORCH:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if importlib.util.find_spec("torch") is None:
        raise ModuleNotFoundError(f"quadrille.{name} needs PyTorch: pip install torch")
    return getattr(importlib.import_module(".pytorch", __name__), name)
