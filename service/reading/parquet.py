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


def _check_declared(file: pq.ParquetFile) -> None:
    groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
    check_shape(sum(abs(group.num_rows) for group in groups), file.metadata.num_columns)
    check_bytes(sum(abs(group.total_byte_size) for group in groups), MAX_DECOMPRESSED_BYTES, _CONTENT)
    for field in file.schema_arrow:
        kind = field.type
        if pa.types.is_nested(kind) or pa.types.is_fixed_size_binary(kind) or isinstance(kind, pa.BaseExtensionType):
            detail = f"Column {quoted(field.name)} holds {kind}. Give one number or label per cell, or leave it out."
            raise InputError("unreadable_table", detail)


def _columns(data: bytes, file: pq.ParquetFile) -> Iterator[pl.Series]:
    spent = 0
    for position, field in enumerate(file.schema_arrow):
        parts = []
        for cells in _batches(data, file, position):
            cells.validate(full=True)
            spent += _expanded_size(cells)
            check_bytes(spent, MAX_DECOMPRESSED_BYTES, _CONTENT)
            is_coded = pa.types.is_dictionary(cells.type)
            parts.append(pl.Series(cells.dictionary).gather(pl.Series(cells.indices)) if is_coded else pl.Series(cells))
        yield pl.concat(parts) if parts else pl.Series(field.name, [], dtype=pl.String)


def _batches(data: bytes, file: pq.ParquetFile, position: int) -> Iterator[pa.Array]:
    """Keep repeated text as codes. Where the encoding rules that out, read only as many rows as are sure to fit."""
    chunks = [file.metadata.row_group(number).column(position) for number in range(file.num_row_groups)]
    rows = _BATCH_ROWS
    if any({"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"} & set(chunk.encodings) for chunk in chunks):
        rows = max(1, min(rows, _BATCH_BYTES // max(1, *(chunk.total_uncompressed_size for chunk in chunks))))
    elif file.schema.column(position).physical_type == "BYTE_ARRAY":
        file = pq.ParquetFile(pa.BufferReader(data), metadata=file.metadata, read_dictionary=[position])
    for batch in file.reader.iter_batches(rows, range(file.num_row_groups), [position], use_threads=False):
        yield batch.column(0)


def _expanded_size(cells: pa.Array) -> int:
    if pa.types.is_dictionary(cells.type) and not pa.types.is_primitive(cells.type.value_type):
        return int(pc.sum(pc.binary_length(cells.dictionary).take(cells.indices), min_count=0).as_py())
    return int(cells.nbytes)
