"""The stored form of a column: trimmed text, or numbers where that loses nothing."""

import polars as pl

MISSING = ["", "NA", "."]


def _stored(cells: pl.Series) -> pl.Series:
    text = cells.cast(pl.String).str.strip_chars().replace(MISSING, None)
    for kind in (pl.Int64, pl.Float64):
        numbers = text.cast(kind, strict=False)
        if numbers.cast(pl.String).equals(text) and numbers.is_finite().all():
            return numbers
    return text


def compact(frame: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([_stored(column) for column in frame])
