"""Choose a file's reader by its first bytes, since names mislead: EyeLink's `.xls` is tab-separated text."""

import codecs
import gzip
import io
import re
import zlib

import charset_normalizer
import polars as pl

from schemas.limits import MAX_DECOMPRESSED_BYTES, MAX_JSON_BYTES, MAX_UPLOAD_BYTES
from schemas.problems import InputError
from schemas.stored_form import compact
from service.reading.delimited import read_delimited
from service.reading.inline import parse_json, read_inline
from service.reading.jtrace import read_xml
from service.reading.parquet import read_parquet
from service.reading.sizes import check_bytes
from service.reading.workbook import read_workbook

_GZIP = b"\x1f\x8b"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_EXPORT = "In Data Viewer, export a Sample Report or a Fixation Report (Analysis > Reports), and upload that."
_FORMATS = "Upload CSV, TSV, Excel, Parquet or JSON, plain or gzipped."
_REFUSED = {
    b"SR_RESEARCH": f"The file is a binary EyeLink recording (EDF). {_EXPORT}",
    b"** CONVERTED FROM": f"The file is an EyeLink ASC log, not a table. {_EXPORT}",
    b"$FL2": "The file is an SPSS data file. Save it as CSV.",
    b"MATLAB ": "The file is a MATLAB data file. Save the table with writetable.",
    b"RDX": "The file is an R data file. Save the table with write.csv.",
    b"X\n\0": "The file is an R data file. Save the table with write.csv.",
    b"%PDF": f"The file is a PDF document. {_FORMATS}",
    _GZIP: "The file is gzipped twice. Compress it once.",
}
_JSON = re.compile(rb'\s*(\[\s*([\[\]{"]|[-0-9.]+\s*[,\]])|\{\s*["}])')
_XML = re.compile(rb"\s*<[?!a-zA-Z]")
_JSON_LINE_BREAK = re.compile(rb"\}[ \t\r]*\n\s*(?=\{)")


def read_file(data: bytes) -> pl.DataFrame:
    check_bytes(len(data), MAX_UPLOAD_BYTES, "The file")
    if data.startswith(_GZIP):
        data = _decompressed(data)
    for signature, detail in _REFUSED.items():
        if data.startswith(signature):
            raise InputError("unsupported_format", detail)
    if data.startswith(b"PAR1\x15"):
        return read_parquet(data)
    if data.startswith(_WORKBOOKS):
        return read_workbook(data)
    text = _as_utf8(data)
    if _XML.match(text):
        return compact(read_xml(data))
    if _JSON.match(text):
        return read_inline(_json_table(text))
    return read_delimited(text)


def _decompressed(data: bytes) -> bytes:
    """Measure first, keeping nothing, so that a bomb costs no memory."""
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
            while stream.read(2**20):
                check_bytes(stream.tell(), MAX_DECOMPRESSED_BYTES, "The decompressed file")
            size = stream.tell()
            stream.seek(0)
            return stream.read(size)
    except (OSError, EOFError, zlib.error):
        raise InputError("unreadable_table", "The gzip file is damaged or incomplete. Compress it again.") from None


def _as_utf8(data: bytes) -> bytes:
    # The threshold turns off the library's test for prose, which tables of symbols fail.
    matches = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=100)
    is_utf8 = any("utf_8" in match.could_be_from_charset for match in matches)
    text = data if is_utf8 else str(matches.best()).encode()
    if not matches or b"\0" in text:
        detail = f"The file is not text in UTF-8, Windows-1252, or UTF-16 with a byte order mark. {_FORMATS}"
        raise InputError("unsupported_format", detail)
    return text.removeprefix(codecs.BOM_UTF8)


def _json_table(text: bytes) -> object:
    """Parse rows or columns, also as one row per line or under a single key such as `rows`."""
    if len(text) <= MAX_JSON_BYTES and _JSON_LINE_BREAK.search(text) and text.lstrip().startswith(b"{"):
        text = b"[" + _JSON_LINE_BREAK.sub(b"},\n", text) + b"]"
    table = parse_json(text)
    if isinstance(table, dict) and len(table) == 1:
        (inner,) = table.values()
        if isinstance(inner, dict) or (isinstance(inner, list) and inner and isinstance(inner[0], dict)):
            return inner
    return table
