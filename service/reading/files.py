"""Choose a file's reader by its first bytes."""

import gzip
import json

import polars as pl

from service.reading.cells import compact
from service.reading.inline import read_inline


def read_file(data: bytes) -> pl.DataFrame:
    if data.startswith(b"\x1f\x8b"):
        data = gzip.decompress(data)
    if data.startswith(b"PAR1"):
        return compact(pl.read_parquet(data))
    if data.lstrip()[:1] in (b"[", b"{"):
        return read_inline(json.loads(data))
    if data.lstrip().startswith(b"<"):
        from service.reading.jtrace import read_xml

        return compact(read_xml(data))
    return compact(pl.read_csv(data, infer_schema=False, separator="\t" if b"\t" in data[:1000] else ","))
