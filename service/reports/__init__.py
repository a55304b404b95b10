"""One self-contained HTML report per job, with its prose in one module per analysis.

Each module has a `TITLE`, the `TABLES` to show unfolded, and `methods` and `results`, which yield sentences of plain
text. One that has an `r_script` gets the dataset that the job was given.
"""

from importlib import import_module
from types import ModuleType


def report_module(analysis: str) -> ModuleType:
    return import_module(f"{__name__}.{analysis.replace('-', '_')}")
