"""What to test."""

import math
from typing import Annotated

from pydantic import ConfigDict, Field

from schemas.base import AnalysisRequest, ColumnName, Seed, TableInput
from schemas.clusters.design import Design, read_design
from schemas.fixations.request import check_areas_apart
from schemas.gca.rows import select_rows
from schemas.limits import MAX_CLUSTER_WORK, MAX_PERMUTATIONS
from schemas.problems import InputError, quoted
from schemas.table import Level, Tables

_QUICK_WORK = 10**9
_LARGEST_OUTCOME = 1e100  # its square must be finite

_EXAMPLE = {
    "dataset": {
        "Subject": [f"s{person}" for person in range(8) for _ in range(4)],
        "Time": [0, 100, 200, 300] * 8,
        "Looks": [looks + person * step % 5 for person in range(8) for step, looks in enumerate((5, 3, 9, 14), 1)],
        "N": [20] * 32,
    },
    "outcome": "Looks",
    "trials": "N",
    "time": "Time",
    "participant": "Subject",
    "chance": 0.3,
}


class ClustersRequest(AnalysisRequest):
    """Test whether curves differ anywhere in a window, by permuting whole participants."""

    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})  # type: ignore[list-item]

    dataset: TableInput
    """Binned curves. Rows that share a participant, cell and time are pooled."""
    outcome: ColumnName
    trials: ColumnName | None = None
    """The column of totals, when the outcome is a count. The test is then on proportions."""
    time: ColumnName
    participant: ColumnName
    conditions: Annotated[list[ColumnName], Field(max_length=6)] = []
    """Every main effect and interaction is tested. Within or between is read from the data."""
    chance: Annotated[float, Field(ge=-_LARGEST_OUTCOME, le=_LARGEST_OUTCOME)] | None = None
    """Tests the curve against this level, or each cell's curve if there are conditions."""
    filter: Annotated[
        dict[ColumnName, Annotated[list[Level], Field(min_length=1, max_length=10_000)]], Field(max_length=32)
    ] = {}
    """The values to keep, by column."""
    window: tuple[float, float] | None = None
    """The first and last time, inclusive."""
    threshold_p: Annotated[float, Field(ge=1e-6, le=0.5)] = 0.05
    """A bin joins a cluster when its uncorrected, two-sided p is below this. Choose it before seeing the data."""
    permutations: Annotated[int, Field(ge=100, le=MAX_PERMUTATIONS)] = 10_000
    seed: Seed = 1

    def design(self, tables: Tables) -> Design:
        table = tables["dataset"]
        numbers = {self.outcome: "outcome"} | ({self.trials: "trials"} if self.trials else {})
        self._check_roles(tables)
        rows = select_rows(
            table,
            time=self.time,
            numbers=numbers,
            factors={self.participant: "participant"} | dict.fromkeys(self.conditions, "conditions"),
            keep=self.filter,
            window=self.window,
            empty=(table.numbers(self.trials, "trials") == 0) & (table.numbers(self.outcome, "outcome") == 0)
            if self.trials
            else None,
        )
        if self.trials:
            rows.check_counts(self.outcome, self.trials)
        huge = abs(rows.numbers[self.outcome]) > _LARGEST_OUTCOME
        rows.refuse(huge, "too_extreme", f"Values must lie within {_LARGEST_OUTCOME:g}", self.outcome, "outcome")
        return read_design(rows, self.time, self.participant, self.conditions)

    def _check_roles(self, tables: Tables) -> None:
        roles = [(field, getattr(self, field)) for field in ("outcome", "trials", "time", "participant")]
        seen: dict[str, str] = {}
        for field, name in [*roles, *(("conditions", name) for name in self.conditions)]:
            if name and (stored := tables["dataset"].resolve(name, field)) in seen:
                raise InputError("repeated_column", f"Column {quoted(name)} is already in `{seen[stored]}`.", field)
            if name:
                seen[stored] = field

    def _work(self, design: Design) -> int:
        return math.prod(design.shape) * self.permutations * int(2 ** len(design.between))

    def check(self, tables: Tables) -> None:
        if not self.conditions and self.chance is None:
            raise InputError("nothing_to_test", "Give `conditions` to compare, or a `chance` level.", "conditions")
        if self.trials and self.chance is not None and not 0 < self.chance < 1:
            raise InputError("invalid_request", "With `trials`, give `chance` as a proportion, such as 0.25.", "chance")
        check_areas_apart(tables["dataset"], [*self.conditions, *self.filter])
        if self._work(self.design(tables)) > MAX_CLUSTER_WORK:
            raise InputError(
                "too_large", "The test is too large. Use wider bins or fewer permutations.", "permutations"
            )

    def is_quick(self, tables: Tables) -> bool:
        return self._work(self.design(tables)) <= _QUICK_WORK
