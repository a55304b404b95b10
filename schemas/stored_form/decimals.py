"""Settle whether commas and points mark decimals or thousands, and refuse where nothing tells."""

from dataclasses import replace

import polars as pl

from schemas.problems import InputError, quoted
from schemas.stored_form.cells import Text

_OTHER = {".": ",", ",": "."}
_SPACERS = r"' \u00a0\u202f\u2019"
_EITHER = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"


def _fits(text: pl.Series, mark: str) -> pl.Series:
    """Mark the cells that are numbers if `mark` is the decimal mark."""
    grouped = rf"[1-9][0-9]{{0,2}}([{_OTHER[mark]}{_SPACERS}][0-9]{{3}})+"
    return text.str.contains(rf"^[-+]?([0-9]*|{grouped})([{mark}][0-9]*)?([eE][-+]?[0-9]+)?$")


def marks_shown(column: Text) -> set[str]:
    """Return the decimal marks that some cell shows beyond doubt, as 0,5 does and 1,100 does not."""
    point, comma = _fits(column.distinct, "."), _fits(column.distinct, ",")
    if not (point | comma).all():
        return set()
    return {mark for mark, sure in ((".", point & ~comma), (",", comma & ~point)) if sure.any()}


def with_points(column: Text, in_file: set[str], separator: str | None) -> Text:
    """Rewrite a column of numbers with decimal points and no grouping. `in_file` holds the marks of all columns."""
    text = column.distinct
    point, comma = _fits(text, "."), _fits(text, ",")
    if not (point | comma).all():
        return column
    doubtful = text.str.contains(_EITHER)
    if doubtful.any():
        mark = _settle(column, doubtful, in_file, separator)
        point = point & ~doubtful if mark == "," else point
    by_point = text.str.replace_all(f"[,{_SPACERS}]", "")
    by_comma = text.str.replace_all(f"[.{_SPACERS}]", "").str.replace(",", ".", literal=True)
    return replace(column, distinct=by_point.zip_with(point.fill_null(True), by_comma))


def _settle(column: Text, doubtful: pl.Series, in_file: set[str], separator: str | None) -> str:
    """Return the decimal mark by which to read cells such as 1.100 and 1,100."""
    own = marks_shown(column)
    shown = own or in_file or {"," if separator == ";" else "."}
    if len(shown) == 1:
        (mark,) = shown
        as_thousands = (doubtful & column.distinct.str.contains(_OTHER[mark], literal=True)).any()
        if not as_thousands and (own or in_file or mark == "."):
            return mark
        grouping_shown = own and (column.distinct.str.contains(_OTHER[mark], literal=True) & ~doubtful).any()
        if grouping_shown or (mark == "." and separator == "," and (own or in_file)):
            return mark
    row, cell = column.first_row(doubtful)
    whole, fraction = cell[:-4], cell[-3:]
    detail = (
        f"In column {quoted(column.name)}, row {row} (not counting the header) holds {quoted(cell)}, which is "
        f"ambiguous: it could be {whole}{fraction} with a thousands separator, or the decimal {whole}.{fraction}. "
        "Save the table with decimal points, commas between columns and no thousands separators."
    )
    raise InputError("ambiguous_number", detail)
