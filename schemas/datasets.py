"""What the service says about a stored table."""

from datetime import datetime
from typing import Literal

from schemas.base import Cell, Record


class Column(Record):
    name: str
    type: Literal["number", "text"]
    """`number` if every cell reads as one. A request may still use such a column as categories."""
    missing: int
    range: tuple[float, float] | None = None
    """The least and greatest number."""
    levels: list[str] | None = None
    """The first 50 distinct values of a text column."""
    n_levels: int | None = None


class DatasetSummary(Record):
    id: str
    """A hash of the content."""
    rows: int
    bytes: int
    """The size as stored."""
    created_at: datetime


class Dataset(DatasetSummary):
    columns: list[Column]


class DatasetPage(Record):
    """Newest first."""

    items: list[DatasetSummary]
    total: int
    next: str | None
    """The path of the next page."""


class RowPage(Record):
    items: list[dict[str, Cell]]
    total: int
    next: str | None
    """The path of the next page."""
