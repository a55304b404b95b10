"""Choosing the rows of a table of curves that an analysis uses."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from schemas.base import Notice
from schemas.problems import InputError, listed, quoted
from schemas.table import Factor, Floats, Ints, Level, Mask, Table


@dataclass(frozen=True)
class Rows:
    """The rows that pass the filter and the window, and have every value that is needed."""

    kept: Mask
    """Over the whole table."""
    numbers: dict[str, Floats]
    factors: dict[str, Factor]
    incomplete: int
    """How many rows passed the filter and the window but lacked a value."""

    def refuse(self, wrong: Mask, code: str, rule: str, column: str, field: str) -> None:
        """Raise if any row is marked as `wrong`, naming the first."""
        if wrong.any():
            first = int(wrong.argmax())
            detail = (
                f"{rule}, but row {np.flatnonzero(self.kept)[first] + 1} (not counting the header) of column "
                f"{quoted(column)} holds {self.numbers[column][first]:g}. Rows like it: {wrong.sum()}."
            )
            raise InputError(code, detail, field)

    def check_counts(self, outcome: str, trials: str) -> None:
        counts, totals = self.numbers[outcome], self.numbers[trials]
        self.refuse(totals < 0, "negative_total", "Totals cannot be negative", trials, "trials")
        self.refuse(counts < 0, "negative_count", "Counts cannot be negative", outcome, "outcome")
        rule = f"A count cannot be above its total in {quoted(trials)}"
        self.refuse(counts > totals, "count_above_total", rule, outcome, "outcome")

    def notices(self) -> list[Notice]:
        message = f"Rows left out for a missing value, or a total or weight of zero: {self.incomplete}."
        notices = [Notice(code="rows_dropped", message=message)] if self.incomplete else []
        for name, factor in self.factors.items():
            spellings = Counter(level.casefold() for level in factor.levels)
            if alike := [level for level in factor.levels if spellings[level.casefold()] > 1]:
                message = (
                    f"{quoted(name)} has levels that differ only in letter case, and are kept apart: {listed(alike)}."
                )
                notices.append(Notice(code="similar_levels", message=message))
        return notices


def select_rows(
    table: Table,
    *,
    time: str,
    numbers: Mapping[str, str],
    factors: Mapping[str, str],
    keep: Mapping[str, Sequence[Level]],
    window: tuple[float, float] | None,
    empty: Mask | None = None,
) -> Rows:
    """Apply `keep` (the request's filter) and `window`, then drop incomplete rows and unused levels.

    `numbers` and `factors` map each column to the request field that named it. `empty` marks further rows that
    observe nothing, such as 0 looks out of 0.
    """
    values = {name: table.numbers(name, field) for name, field in {**numbers, time: "time"}.items()}
    categories = {name: table.factor(name, field) for name, field in factors.items()}
    chosen = table.select(keep, "filter")
    if not chosen.any():
        raise InputError("no_rows", "No row passes the filter. Keep more values.", "filter")
    if window:
        chosen &= ~((values[time] < window[0]) | (values[time] > window[1]))
        if not chosen.any():
            span = f"{np.nanmin(values[time]):g} to {np.nanmax(values[time]):g}"
            raise InputError("no_rows", f"No row lies in the window. Column {quoted(time)} runs from {span}.", "window")
    gaps = {name: np.isnan(column) for name, column in values.items()}
    gaps |= {name: factor.codes < 0 for name, factor in categories.items()}
    kept = chosen.copy() if empty is None else chosen & ~empty
    for gap in gaps.values():
        kept &= ~gap
    if not kept.any():
        culprits = listed(name for name, gap in gaps.items() if (gap & chosen).any())
        cause = f"a value in {culprits}" if culprits else "a total or weight above zero"
        raise InputError("no_rows", f"Every row lacks {cause}. Fill it in, or choose other rows.", "dataset")
    if not kept.all():
        values = {name: column[kept] for name, column in values.items()}
        categories = {name: factor.take(kept) for name, factor in categories.items()}
    return Rows(kept, values, categories, int(np.count_nonzero(chosen) - np.count_nonzero(kept)))


def combine(codes: Iterable[Ints], size: int) -> tuple[Ints, int]:
    """Number the combinations of codes that occur among `size` rows, the last changing fastest; also count them."""
    joint, span = np.zeros(size, dtype=np.int64), 1
    for column in codes:
        width = int(column.max()) + 1
        if span * width >= 2**62:
            joint, span = _renumber(joint, span)
        joint = joint * width + column
        span *= width
    return _renumber(joint, span)


def _renumber(codes: Ints, span: int) -> tuple[Ints, int]:
    if span > 8 * codes.size:
        used, renumbered = np.unique(codes, return_inverse=True)
        return renumbered, used.size
    rank = np.cumsum(np.bincount(codes, minlength=span) > 0)
    return (codes if rank[-1] == span else (rank - 1)[codes]), int(rank[-1])


def representatives(codes: Ints, count: int) -> Ints:
    """Return one row of each of `count` levels."""
    rows = np.zeros(count, dtype=np.int64)
    rows[codes] = np.arange(codes.size)
    return rows


def is_constant_within(values: Ints | Floats, codes: Ints) -> bool:
    """Say whether rows that share a code always share their value."""
    sample = np.zeros(int(codes.max()) + 1, dtype=values.dtype)
    sample[codes] = values
    return bool((sample[codes] == values).all())
