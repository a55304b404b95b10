"""Refusals of tables that are past a limit."""

from schemas.limits import MAX_CELLS, MAX_COLUMNS, MAX_ROWS
from schemas.problems import InputError

_FIX = "Leave out the columns that you do not need, or split the table by participant."


def check_shape(rows: int, columns: int) -> None:
    for count, limit, unit in (
        (columns, MAX_COLUMNS, "columns"),
        (rows, MAX_ROWS, "rows"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise InputError("too_large", f"The table has {count:,} {unit}, and the limit is {limit:,}. {_FIX}")


def check_bytes(size: int, limit: int, what: str, fix: str = _FIX) -> None:
    if size > limit:
        raise InputError("too_large", f"{what} is larger than the limit of {limit / 2**20:,.0f} MiB. {fix}")
