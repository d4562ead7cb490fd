"""Bagging and random forests with trustworthy out-of-bag diagnostics."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so a command pays only for the libraries it needs.
_HOMES = {
    "BagwiseError": "errors",
    "read_table": "tables.read",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bagwise' has no attribute {name!r}")
    return getattr(import_module(f"bagwise.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
