"""Excel and OpenDocument workbooks.

The library lays a sheet out as a full grid, so two far-apart cells in a tiny file can ask for terabytes, and a failed
allocation ends the process. It therefore runs in a child, which may use memory in proportion to the file.
"""

import contextlib
import io
import subprocess
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import psutil

from schemas.limits import MAX_WORKBOOK_BYTES, MAX_WORKBOOK_SECONDS
from schemas.problems import InputError, listed
from service.reading.delimited import read_delimited
from service.reading.inline import parse_json
from service.reading.sizes import check_bytes

_CHILD = [sys.executable, "-P", str(Path(__file__).with_name("workbook_child.py"))]
_BASE_MEMORY = 300 * 2**20
_MEMORY_PER_BYTE = 12
_POLL_SECONDS = 0.005
_USE_CSV = "Save the sheet that holds the data as CSV."


def read_workbook(data: bytes) -> pl.DataFrame:
    size = _unpacked_size(data)
    check_bytes(size, MAX_WORKBOOK_BYTES, "The unpacked workbook", _USE_CSV)
    heading, _, text = _convert(data, _BASE_MEMORY + _MEMORY_PER_BYTE * size).partition(b"\n")
    sheets = parse_json(heading)
    if len(sheets) > 1:
        detail = f"The workbook has tables on the sheets {listed(sheets)}, and any could be the data. {_USE_CSV}"
        raise InputError("ambiguous_sheet", detail)
    return read_delimited(text, separator=",")


def _unpacked_size(data: bytes) -> int:
    if not data.startswith(b"PK"):
        return len(data)
    try:
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise _damaged() from None
    if not any(member.filename.lower().startswith(("xl/", "xl\\", "content.xml")) for member in members):
        detail = "The file is a zip archive, not a workbook. Upload the table inside it, plain or gzipped."
        raise InputError("unsupported_format", detail)
    return sum(member.file_size for member in members)


def _damaged() -> InputError:
    return InputError("unreadable_table", f"The workbook is damaged, incomplete or protected by a password. {_USE_CSV}")


def _convert(data: bytes, memory: int) -> bytes:
    deadline = time.monotonic() + MAX_WORKBOOK_SECONDS
    pipe = subprocess.PIPE
    with subprocess.Popen(_CHILD, stdin=pipe, stdout=pipe, stderr=pipe) as child, ThreadPoolExecutor(1) as pool:
        exchange = pool.submit(child.communicate, data)
        stopped = False
        while not (exchange.done() or stopped):
            time.sleep(_POLL_SECONDS)
            stopped = _stop_if_over(child.pid, memory, time.monotonic() > deadline)
        output, errors = exchange.result()
    if stopped or b"memory allocation" in errors or b"MemoryError" in errors:
        detail = f"A sheet spans too many cells. Delete any stray cell far from the table. Or: {_USE_CSV}"
        raise InputError("too_large", detail)
    if child.returncode:
        raise _damaged()
    return output


def _stop_if_over(pid: int, memory: int, late: bool) -> bool:
    with contextlib.suppress(psutil.Error):
        child = psutil.Process(pid)
        # In a Windows virtual environment the interpreter is the child of a launcher.
        family = [child, *child.children()] if sys.platform == "win32" else [child]
        if late or sum(member.memory_info().rss for member in family) > memory:
            for member in family:
                member.kill()
            return True
    return False
