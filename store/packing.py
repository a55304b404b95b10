"""A table's stored form, its id and its description, and a cache of opened tables."""

import hashlib
import threading
from collections import OrderedDict
from dataclasses import dataclass

import numpy as np
import polars as pl
from pydantic_core import to_json

from schemas.datasets import Column
from schemas.table import Table

_MOST_LEVELS = 50
_LONGEST_LEVEL = 200
_HASHED_ROWS = 1_000_000
_CACHE_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Packed:
    id: str
    rows: int
    columns: bytes
    """JSON: a list of `Column`."""
    parquet: bytes


def content_id(frame: pl.DataFrame) -> str:
    """Hash names and cells, not Parquet bytes, which change with the library that writes them."""
    digest = hashlib.sha256(to_json([frame.height, frame.columns]))
    for column in frame:
        for start in range(0, frame.height, _HASHED_ROWS):
            cells = column.slice(start, _HASHED_ROWS).alias("cells")
            digest.update(np.packbits(cells.is_null().to_numpy()).tobytes())
            cells = cells.drop_nulls()
            if cells.dtype.is_numeric():
                kind = "<f8" if cells.dtype.is_float() else "<i8"
                digest.update(kind.encode() + cells.to_numpy().astype(kind, copy=False).tobytes())
            else:
                text = cells.cast(pl.String)
                digest.update(b"str" + text.str.len_bytes().to_numpy().astype("<u4", copy=False).tobytes())
                digest.update(text.str.join("").item().encode())
    return digest.hexdigest()[:32]


def _as_numbers(cells: pl.Series) -> pl.Series | None:
    numbers = cells.cast(pl.Float64, strict=False)
    return numbers if not numbers.null_count() and numbers.is_finite().all() else None


def _describe(column: pl.Series) -> Column:
    name, missing, cells = column.name, column.null_count(), column.alias("cells").drop_nulls()
    if len(cells) and _as_numbers(cells.head(100)) is not None and (numbers := _as_numbers(cells)) is not None:
        values = numbers.to_numpy()
        return Column(name=name, type="number", missing=missing, range=(values.min(), values.max()))
    distinct = cells.cast(pl.String).unique()
    levels = sorted(level[:_LONGEST_LEVEL] for level in distinct.bottom_k(_MOST_LEVELS))
    return Column(name=name, type="text", missing=missing, levels=levels, n_levels=len(distinct))


def pack(frame: pl.DataFrame, dataset_id: str | None = None) -> Packed:
    """Pack a frame that is already in the stored form."""
    columns = to_json([_describe(column) for column in frame])
    return Packed(dataset_id or content_id(frame), frame.height, columns, Table.from_frame(frame).parquet)


class TableCache:
    """Recently used tables, with the columns that they have decoded, by owner and id."""

    def __init__(self) -> None:
        self._tables: OrderedDict[tuple[str, str], tuple[Table, int]] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()

    def get(self, owner: str, dataset_id: str) -> Table | None:
        with self._lock:
            if (owner, dataset_id) not in self._tables:
                return None
            self._tables.move_to_end((owner, dataset_id))
            return self._tables[owner, dataset_id][0]

    def open(self, owner: str, dataset_id: str, parquet: bytes) -> Table:
        table = Table(parquet)
        # An allowance for decoded columns, of which a request uses a dozen at most.
        size = 2**18 + len(parquet) + table.rows * 8 * min(len(table.names), 12)
        with self._lock:
            if size <= _CACHE_BYTES and (owner, dataset_id) not in self._tables:
                self._tables[owner, dataset_id] = table, size
                self._size += size
                while self._size > _CACHE_BYTES:
                    self._size -= self._tables.popitem(last=False)[1][1]
        return table
