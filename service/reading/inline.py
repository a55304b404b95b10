"""Tables given as JSON rows or columns."""

from typing import Any

import numpy as np
import polars as pl
from pydantic_core import from_json

from schemas.limits import MAX_JSON_BYTES, MAX_JSON_DEPTH, MAX_JSON_VALUES
from schemas.problems import InputError, quoted
from schemas.stored_form import assemble
from service.reading.sizes import check_bytes, check_shape

_SHAPES = 'Give a list of rows, as in [{"a": 1}, {"a": 2}], or an object of columns, as in {"a": [1, 2]}.'
_USE_A_FILE = "Upload the table as a CSV or Parquet file."
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}",'))
_SLICE = 2**22


def parse_json(data: bytes) -> Any:
    """Parse UTF-8 JSON, once its size and nesting are known to be within the limits."""
    check_bytes(len(data), MAX_JSON_BYTES, "The JSON", _USE_A_FILE)
    _check_structure(data)
    try:
        return from_json(data)
    except ValueError as error:
        raise InputError("invalid_json", f"The JSON cannot be read: {error}.") from None


def _check_structure(data: bytes) -> None:
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _NOT_STRUCTURE), dtype=np.uint8)
    in_text, depth, values = False, 0, 0
    for start in range(0, marks.size, _SLICE):
        part = marks[start : start + _SLICE]
        inside = np.logical_xor.accumulate(part == ord('"')) ^ in_text
        opens = ((part == ord("[")) | (part == ord("{"))) & ~inside
        closes = ((part == ord("]")) | (part == ord("}"))) & ~inside
        depths = depth + np.cumsum(opens.view(np.int8) - closes.view(np.int8), dtype=np.int32)
        values += int(np.count_nonzero(opens | ((part == ord(",")) & ~inside)))
        if depths.max() > MAX_JSON_DEPTH:
            raise InputError("too_deep", f"The JSON is nested more than {MAX_JSON_DEPTH} levels deep. Flatten it.")
        if values > MAX_JSON_VALUES:
            raise InputError("too_large", f"The JSON has more than {MAX_JSON_VALUES:,} values. {_USE_A_FILE}")
        in_text, depth = bool(inside[-1]), int(depths[-1])


def read_inline(table: object) -> pl.DataFrame:
    """Read a list of row objects or an object of columns."""
    columns = _rows_to_columns(table) if isinstance(table, list) else _checked_columns(table)
    try:
        return assemble(list(columns), (_series(name, cells) for name, cells in columns.items()))
    except UnicodeEncodeError:
        raise InputError("unreadable_table", "The table holds half of a Unicode surrogate pair. Remove it.") from None


def _rows_to_columns(rows: list[Any]) -> dict[str, list[Any]]:
    names: dict[str, Any] = {}
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict):
            raise InputError("unreadable_table", f"Row {number} is not an object. {_SHAPES}")
        names.update(row)
    check_shape(len(rows), len(names))
    if len(rows) * len(names) > MAX_JSON_VALUES:
        detail = f"The rows make a table of more than {MAX_JSON_VALUES:,} cells. {_USE_A_FILE}"
        raise InputError("too_large", detail)
    return {name: [row.get(name) for row in rows] for name in names}


def _checked_columns(table: object) -> dict[str, list[Any]]:
    if not isinstance(table, dict):
        raise InputError("unreadable_table", f"The JSON is not a table. {_SHAPES}")
    first = next(iter(table), "")
    for name, cells in table.items():
        if not isinstance(cells, list):
            raise InputError("unreadable_table", f"Column {quoted(name)} is not a list. {_SHAPES}")
        if len(cells) != len(table[first]):
            detail = (
                f"Column {quoted(name)} has {len(cells)} values, but {quoted(first)} has {len(table[first])}. "
                "Give every column one value per row, with null where it is missing."
            )
            raise InputError("ragged_table", detail)
    check_shape(len(table.get(first, [])), len(table))
    return table


def _series(name: str, cells: list[Any]) -> pl.Series:
    kinds = set(map(type, cells)) - {type(None)}
    if kinds & {list, dict}:
        row = next(number for number, cell in enumerate(cells, 1) if isinstance(cell, list | dict))
        detail = f"In column {quoted(name)}, row {row} holds a list or an object. {_SHAPES}"
        raise InputError("unreadable_table", detail)
    if kinds == {str}:
        return pl.Series(cells, dtype=pl.String)
    if kinds == {float} or (kinds <= {int, float} and max(map(abs, filter(None, cells)), default=0) < 2**53):
        return pl.Series(cells, dtype=pl.Float64)
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)
