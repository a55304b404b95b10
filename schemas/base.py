"""What every analysis's request and result have in common."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from schemas.table import Level, Tables


class Spec(BaseModel):
    """Part of a request: immutable, finite, and with no unknown field."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


class Record(BaseModel):
    """Part of a result, usually one row of a tidy table. A number that is not finite is written as null."""

    model_config = ConfigDict(extra="forbid", ser_json_inf_nan="null", use_attribute_docstrings=True)


Cell = Level | None
TableInput = str | list[dict[str, Cell]] | dict[str, list[Cell]]
"""An uploaded dataset's id, a list of rows, or an object of columns. Analyses always see the id."""

ColumnName = Annotated[str, Field(min_length=1, max_length=256)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]

TABLE_FIELDS = ("dataset", "lexicon", "language", "participants", "trial_table")
"""The request fields that take a table, in whichever analysis has them."""


class AnalysisRequest(Spec):
    def check(self, tables: Tables) -> None:
        """Raise InputError for anything that can be known to be wrong without running the analysis."""
        raise NotImplementedError

    def is_quick(self, tables: Tables) -> bool:
        """Say whether the job should take under about two seconds. Quick jobs never wait behind the others."""
        raise NotImplementedError


class Notice(Record):
    """A doubt about a result."""

    code: str
    message: str


class Provenance(Record):
    request: dict[str, Any] = {}
    """The request with its defaults filled in. Posting it again gives the same numbers."""
    datasets: dict[str, str] = {}
    """The content hash of each table, by request field."""
    seed: int | None = None
    versions: dict[str, str] = {}


class AnalysisResult(Record):
    warnings: list[Notice] = []
    provenance: Provenance = Provenance()
