"""Parquet files, read a column at a time so that one which expands past the limits is stopped early."""

from collections.abc import Iterator

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from schemas.limits import MAX_DECOMPRESSED_BYTES
from schemas.problems import InputError, quoted
from schemas.stored_form import assemble
from service.reading.sizes import check_bytes, check_shape

_BATCH_ROWS = 2**18
_BATCH_BYTES = 2**28
_CONTENT = "The Parquet file's decompressed content"


def read_parquet(data: bytes) -> pl.DataFrame:
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        _check_declared(file)
        # pandas stores its row numbers under this name.
        names = ["" if name == "__index_level_0__" else name for name in file.schema_arrow.names]
        return assemble(names, _columns(data, file))
    except (pa.ArrowException, OSError, UnicodeDecodeError, pl.exceptions.PolarsError):
        raise InputError("unreadable_table", "The Parquet file is damaged or incomplete. Write it again.") from None


def _groups(file: pq.ParquetFile) -> list[pq.RowGroupMetaData]:
    """Never ask these for their columns: in a damaged file, that aborts the process."""
    return [file.metadata.row_group(number) for number in range(file.num_row_groups)]


def _check_declared(file: pq.ParquetFile) -> None:
    groups = _groups(file)
    check_shape(sum(abs(group.num_rows) for group in groups), file.metadata.num_columns)
    check_bytes(sum(abs(group.total_byte_size) for group in groups), MAX_DECOMPRESSED_BYTES, _CONTENT)
    for field in file.schema_arrow:
        kind = field.type
        if pa.types.is_nested(kind) or pa.types.is_fixed_size_binary(kind) or isinstance(kind, pa.BaseExtensionType):
            detail = f"Column {quoted(field.name)} holds {kind}. Give one number or label per cell, or leave it out."
            raise InputError("unreadable_table", detail)


def _columns(data: bytes, file: pq.ParquetFile) -> Iterator[pl.Series]:
    spent = 0
    for position in range(len(file.schema_arrow)):
        # Repeated text stays as codes until it is measured.
        coded = pq.ParquetFile(pa.BufferReader(data), metadata=file.metadata, read_dictionary=[position])
        try:
            cells, spent = _column(coded, position, _BATCH_ROWS, spent)
        except OSError:
            # Delta encodings cannot be read as codes. No cell is longer than its row group, so this many rows fit.
            largest = max(group.total_byte_size for group in _groups(file))
            cells, spent = _column(file, position, min(_BATCH_ROWS, 1 + _BATCH_BYTES // max(1, largest)), spent)
        yield cells


def _column(file: pq.ParquetFile, position: int, rows: int, spent: int) -> tuple[pl.Series, int]:
    """Return a column, and the bytes spent on it and those before."""
    parts = []
    for batch in file.reader.iter_batches(rows, range(file.num_row_groups), [position], use_threads=False):
        cells = batch.column(0)
        cells.validate(full=True)
        coded = pa.types.is_dictionary(cells.type)
        values = _plain(cells.dictionary if coded else cells)
        if coded and pa.types.is_large_string(values.type):
            spent += pc.sum(pc.binary_length(values).take(cells.indices), min_count=0).as_py()
        else:
            spent += cells.nbytes
        check_bytes(spent, MAX_DECOMPRESSED_BYTES, _CONTENT)
        parts.append(pl.Series(values).gather(pl.Series(cells.indices)) if coded else pl.Series(values))
    if sum(map(len, parts)) != file.metadata.num_rows:
        raise pa.ArrowInvalid("a column has the wrong length")
    return pl.concat(parts) if parts else pl.Series(dtype=pl.String), spent


def _plain(cells: pa.Array) -> pa.Array:
    """Make text of dates, decimals and the like, some of which polars cannot take."""
    if pa.types.is_timestamp(cells.type):
        cells = cells.cast(pa.timestamp(cells.type.unit))  # UTC, which needs no time zone database
    is_number = pa.types.is_integer(cells.type) or cells.type in (pa.float32(), pa.float64())
    return cells if is_number else cells.cast(pa.large_string())
