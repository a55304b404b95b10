"""Which trial each row belongs to, what the tables say about each trial, and which trials are excluded."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from schemas.base import Notice
from schemas.fixations import FixationsRequest
from schemas.fixations.parts import as_list
from schemas.fixations.request import holder
from schemas.fixations.result import Reason
from schemas.gca.rows import combine, representatives
from schemas.limits import MAX_GAZE_TRIALS
from schemas.problems import InputError, listed, quoted
from schemas.table import Factor, Floats, Ints, Mask, Table, Tables


def match_names(wanted: Sequence[str], known: Sequence[str]) -> Ints:
    """Return the place of each wanted name among the known ones, or -1. Failing an exact match, `S1` is `s1` and
    `007` is `7`, provided that this leaves one candidate."""

    def loose(name: str) -> str | float:
        try:
            return float(name) if name[-1].isdigit() else name.casefold()
        except ValueError:
            return name.casefold()

    exact = {name: place for place, name in enumerate(known)}
    near: dict[str | float, int] = {}
    for place, name in enumerate(known):
        near[loose(name)] = -1 if loose(name) in near else place
    return np.array([exact[name] if name in exact else near.get(loose(name), -1) for name in wanted], dtype=np.int64)


def recode(factor: Factor, known: Sequence[str]) -> Ints:
    """Return each row's place among the known names, or -1."""
    return np.append(match_names(factor.levels, known), -1)[factor.codes]


def as_table(name: str, cells: pl.Series) -> Table:
    return Table.from_frame(cells.alias(name).to_frame())


@dataclass(frozen=True)
class Runs:
    """A column as runs of equal cells. An export repeats each trial's values on every sample, so it has few."""

    starts: Ints
    cells: pl.Series

    @classmethod
    def of(cls, table: Table, name: str, field: str) -> Self:
        position = table.names.index(table.resolve(name, field))
        runs = table.scan().select(pl.nth(position).rle().alias("runs")).unnest("runs").collect(engine="streaming")
        lengths = runs["len"].cast(pl.Int64).to_numpy()
        return cls(np.cumsum(lengths) - lengths, runs["value"])

    def at(self, rows: Ints) -> pl.Series:
        return self.cells.gather(np.searchsorted(self.starts, rows, "right") - 1)


def _merged(starts: list[Ints], rows: int) -> Ints:
    """Return the rows at which any of the columns starts a run."""
    marked = np.zeros(rows, dtype=np.bool_)
    marked[np.concatenate(starts)] = True
    return np.flatnonzero(marked)


class Trials:
    """Trials are numbered by participant, then by the trial columns. Two participants never share one."""

    def __init__(self, request: FixationsRequest, tables: Tables) -> None:
        self.tables = tables
        self.notices: list[Notice] = []
        self._number(request)
        self.kept = np.ones(self.count, dtype=np.bool_)
        self.exclusions: dict[int, tuple[Reason, str]] = {}
        # For each table: the group of each of its rows, and the group that each trial belongs to.
        self._links = {"dataset": (self.of_row, np.arange(self.count))}
        if "participants" in tables:
            self._join("participants", [request.participant], "not_in_participants")
        if "trial_table" in tables:
            self._join("trial_table", request.join_columns(tables), "not_in_trial_table")

    def _number(self, request: FixationsRequest) -> None:
        dataset = self.tables["dataset"]
        names = [request.participant, *as_list(request.trial)]
        keys = [Runs.of(dataset, name, "trial") for name in names]
        starts = self._starts = _merged([key.starts for key in keys], dataset.rows)
        runs = pl.DataFrame({str(place): key.at(starts) for place, key in enumerate(keys)})
        ranks = runs.select(pl.all().rank("dense").cast(pl.Int64).fill_null(0)).to_numpy().T
        complete = ranks.min(axis=0) > 0
        if not complete.any():
            raise InputError("no_rows", f"No row has a value in all of {listed(names)}.", "trial")
        codes, self.count = combine(ranks[:, complete], int(complete.sum()))
        if self.count > MAX_GAZE_TRIALS:
            detail = f"The trial columns make {self.count:,} trials, and the limit is {MAX_GAZE_TRIALS:,}. Check them."
            raise InputError("too_large", detail, "trial")
        of_run = np.full(starts.size, -1)
        of_run[complete] = codes
        lengths = np.diff(starts, append=dataset.rows)
        self.of_row: Ints = np.repeat(of_run, lengths)
        self.sizes = np.bincount(codes, lengths[complete]).astype(np.int64)
        firsts = runs.filter(complete)[representatives(codes, self.count)]
        self.ids = firsts.to_series()
        self.labels: list[str] = [" / ".join(row[1:]) for row in firsts.cast(pl.String).rows()]
        self.participant = as_table("id", self.ids).factor("id", "participant")
        levels = self.participant.levels
        folded = pl.Series(levels).str.to_lowercase().is_duplicated().arg_true()
        if len(folded):
            message = f"These count as different participants: {listed(levels[place] for place in folded)}."
            self.notices.append(Notice(code="similar_participants", message=message))

    def _join(self, key: str, names: list[str], reason: Reason) -> None:
        table = self.tables[key]
        theirs = [table.factor(name, key) for name in names]
        ours = [recode(self.factor(name, key), factor.levels) for name, factor in zip(names, theirs, strict=True)]
        stacked = np.hstack([np.array([factor.codes for factor in theirs]), np.array(ours)])
        groups = combine(stacked + 1, stacked.shape[1])[0]
        of_row = np.where((stacked[:, : table.rows] >= 0).all(axis=0), groups[: table.rows], -1)
        of_trial = groups[table.rows :]
        self._links[key] = of_row, of_trial
        self.exclude(~np.isin(of_trial, of_row), reason, f"`{key}` has no row with this {listed(names)}.")

    def participant_of(self, trial: int) -> str:
        return self.participant.levels[int(self.participant.codes[trial])]

    def name(self, trial: int) -> str:
        return f"participant {quoted(self.participant_of(trial))}, trial {quoted(self.labels[trial])}"

    def names(self, marked: Mask, most: int = 10) -> str:
        trials = np.flatnonzero(marked)
        more = f"; and {trials.size - most} more" if trials.size > most else ""
        return "; ".join(self.name(int(trial)) for trial in trials[:most]) + more

    def exclude(self, marked: Mask, reason: Reason, detail: str, values: Floats | Ints | None = None) -> Mask:
        """Exclude the marked trials that are still kept, and return those. `values` fill a {} in the detail."""
        newly = marked & self.kept
        for trial in np.flatnonzero(newly).tolist():
            self.exclusions[trial] = reason, detail if values is None else detail.format(values[trial])
        self.kept &= ~marked
        if newly.any() and not self.kept.any():
            first = int(newly.argmax())
            why = f"No trial is left. The last {newly.sum()} were excluded like {self.name(first)}"
            raise InputError("no_trials", f"{why}: {self.exclusions[first][1]}")
        return newly

    def link(self, key: str) -> tuple[Ints, Ints]:
        return self._links[key]

    def column(self, name: str, field: str) -> pl.Series:
        """Return one cell per trial, from the first table that has the column. A trial need not repeat its value."""
        key = holder(self.tables, name, field)
        of_row, of_trial = self._links[key]
        runs = Runs.of(self.tables[key], name, field)
        rows = _merged([runs.starts, self._starts], of_row.size) if key == "dataset" else np.arange(of_row.size)
        rows = rows[of_row[rows] >= 0]
        pairs = pl.DataFrame({"group": of_row[rows], "cells": runs.at(rows)}).drop_nulls().unique()
        varying = np.isin(of_trial, pairs.filter(pl.col("group").is_duplicated())["group"].to_numpy()) & self.kept
        if varying.any():
            trial = int(varying.argmax())
            values = listed(pairs.filter(pl.col("group") == of_trial[trial])["cells"].sort())
            fix = "If these are different trials, add the column to `trial`." if key == "dataset" else "Keep one row."
            detail = f"Column {quoted(name)} must have one value per trial, but {self.name(trial)} has {values}. {fix}"
            raise InputError("varies_within_trial", detail, field)
        wanted = pl.DataFrame({"group": of_trial})
        return wanted.join(pairs.unique("group"), on="group", how="left", maintain_order="left")["cells"]

    def factor(self, name: str, field: str) -> Factor:
        return as_table(name, self.column(name, field)).factor(name, field)

    def numbers(self, source: float | str, field: str) -> Floats:
        """Return a number per trial, from a constant or a column."""
        if not isinstance(source, str):
            return np.full(self.count, source, dtype=np.float64)
        cells = self.column(source, field)
        values = cells.cast(pl.Float64, strict=False).to_numpy()
        wrong = ~np.isfinite(values) & cells.is_not_null().to_numpy() & self.kept
        if wrong.any():
            trial = int(wrong.argmax())
            detail = f"Column {quoted(source)} must hold numbers, but {self.name(trial)} has {quoted(cells[trial])}."
            raise InputError("not_numeric", detail, field)
        return np.where(np.isfinite(values), values, np.nan)

    def apply_filter(self, request: FixationsRequest) -> Mask:
        """Exclude trials by the filter, and mark the rows that pass its columns that change within a trial."""
        passing = np.ones(self.of_row.size, dtype=np.bool_)
        for name, values in request.filter.items():
            key = holder(self.tables, name, "filter")
            factor = self.tables[key].factor(name, f"filter.{name}") if key != "dataset" else None
            try:
                per_trial = self.factor(name, f"filter.{name}")
            except InputError:
                if factor:
                    raise
                passing &= self.tables[key].select({name: values}, "filter")
                wanted = np.bincount(self.of_row[passing] + 1, minlength=self.count + 1)[1:] > 0
            else:
                # A joined table may list values that no recorded trial has.
                source = factor or per_trial
                chosen = [source.levels[code] for value in values for code in source.matching(value, f"filter.{name}")]
                wanted = np.append(np.isin(per_trial.levels, chosen), False)[per_trial.codes]
            self.exclude(~wanted, "filter", f"Its {quoted(name)} is not among the values to keep.")
        return passing
