"""Reads a workbook from standard input. Writes the names of its data sheets as a line of JSON, then the first as CSV.

Run as a script, and imports nothing of ours, so that it starts quickly.
"""

import csv
import json
import sys

import fastexcel
import pyarrow as pa

_NOTES_SHARE = 0.2
_BATCH_ROWS = 10_000


def _data_sheets(sheets: list[fastexcel.ExcelSheet]) -> list[fastexcel.ExcelSheet]:
    """Return the largest sheet and its rivals, leaving out covers and notes: small sheets of another shape."""
    sheets = sorted(sheets, key=lambda sheet: -sheet.width * sheet.height)
    return sheets[:1] + [
        sheet
        for sheet in sheets[1:]
        if sheet.height > 1
        and (
            sheet.width == sheets[0].width
            or (sheet.width > 1 and sheet.width * sheet.height > _NOTES_SHARE * sheets[0].width * sheets[0].height)
        )
    ]


def _in_full(text: str | None, number: float | None) -> str | None:
    """Undo the library's rounding of numbers to nine decimals, and leave text such as 007 or 1.10 alone."""
    if text is None or number is None:
        return text
    try:
        return text if float(text) == number else repr(number)
    except ValueError:
        return text


def main() -> None:
    book = fastexcel.read_excel(sys.stdin.buffer.read())
    every = [book.load_sheet(name, header_row=None, dtypes="string") for name in book.sheet_names]
    sheets = _data_sheets([sheet for sheet in every if sheet.visible == "visible" and sheet.height])
    with open(sys.stdout.fileno(), "w", encoding="utf-8", newline="\n", closefd=False) as output:
        print(json.dumps([sheet.name for sheet in sheets]), file=output)
        if len(sheets) != 1:
            return
        texts = pa.record_batch(sheets[0])
        numbers = pa.record_batch(book.load_sheet(sheets[0].name, header_row=None, dtypes="float"))
        writer = csv.writer(output, lineterminator="\n")
        for start in range(0, texts.num_rows, _BATCH_ROWS):
            pairs = zip(texts.slice(start, _BATCH_ROWS).columns, numbers.slice(start, _BATCH_ROWS).columns, strict=True)
            columns = [map(_in_full, text.to_pylist(), number.to_pylist()) for text, number in pairs]
            writer.writerows(zip(*columns, strict=True))


if __name__ == "__main__":
    main()
