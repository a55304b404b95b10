"""Jobs, and the problems that end a job or refuse a request."""

from datetime import datetime
from http import HTTPStatus
from typing import Any, Literal, Self

from schemas.base import Record

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNFINISHED: tuple[Status, ...] = ("queued", "running")


class FieldError(Record):
    field: str | None
    detail: str


class Problem(Record):
    """RFC 9457 problem details."""

    type: str
    title: str
    status: int
    code: str
    """A stable name for the kind of problem."""
    detail: str
    """The cause and the fix."""
    field: str | None = None
    """The request field at fault."""
    errors: list[FieldError] = []
    """Each fault, when several fields are wrong."""

    @classmethod
    def of(cls, status: int, code: str, detail: str, field: str | None = None) -> Self:
        title = HTTPStatus(status).phrase
        return cls(type=f"urn:timecourse:{code}", title=title, status=status, code=code, detail=detail, field=field)


class Links(Record):
    """Paths on this server. All but `self` and `cancel` appear once the job has succeeded."""

    self: str
    cancel: str | None = None
    dataset: str | None = None
    """The table that the job made, if it made one."""
    report: str | None = None
    tables: dict[str, str] = {}
    plots: dict[str, str] = {}
    files: dict[str, str] = {}


class JobSummary(Record):
    id: str
    analysis: str
    status: Status
    progress: float
    """The share of the work that is done, from 0 to 1."""
    step: str | None
    """What a running job is doing."""
    attempts: int
    """How often the job has been started: more than once if a worker stopped."""
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    error: Problem | None
    links: Links


class Job(JobSummary):
    result: dict[str, Any] | None = None
    """Present once the job has succeeded."""


class JobPage(Record):
    """Newest first."""

    items: list[JobSummary]
    total: int
    next: str | None
    """The path of the next page."""
