"""Figures, in one module per analysis.

Each module has `FIGURES`, whose functions draw on a `Sheet` and return a caption. It may list in `NEEDS` the tables
that it reads beside the result. Only `drawing` imports matplotlib, so that listing a job's figures costs nothing.
"""

from importlib import import_module
from types import ModuleType


def figure_module(analysis: str) -> ModuleType:
    return import_module(f"{__name__}.{analysis.replace('-', '_')}")
