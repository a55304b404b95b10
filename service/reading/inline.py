"""Tables given as JSON rows or columns."""

from typing import Any

import polars as pl

from service.reading.cells import compact


def read_inline(table: Any) -> pl.DataFrame:
    if isinstance(table, list):
        names = dict.fromkeys(name for row in table for name in row)
        table = {name: [row.get(name) for row in table] for name in names}
    text = {name: [None if cell is None else str(cell) for cell in cells] for name, cells in table.items()}
    return compact(pl.DataFrame(text, schema=dict.fromkeys(text, pl.String)))
