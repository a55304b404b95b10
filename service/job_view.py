"""A job's row as the caller sees it."""

from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from fastapi import Response
from pydantic_core import from_json, to_json

from schemas.jobs import UNFINISHED, JobSummary, Links, Problem
from schemas.registry import ANALYSES
from service.context import Identity, require_id
from service.errors import Refusal, not_found
from service.export import result_tables
from service.figures import figure_module
from store.jobs import JobRow


def links(job: JobRow) -> Links:
    path = f"/v1/jobs/{job.id}"
    if job.status != "succeeded":
        return Links(self=path, cancel=f"{path}/cancel" if job.status in UNFINISHED else None)
    return Links(
        self=path,
        dataset=job.made_dataset and f"/v1/datasets/{job.made_dataset}",
        report=f"{path}/report",
        plots={name: f"{path}/plots/{name}.svg" for name in figure_module(job.analysis).FIGURES},
        tables={name: f"{path}/tables/{name}.csv" for name in result_tables(ANALYSES[job.analysis].result)},
        files={name: f"{path}/files/{quote(name, safe='')}" for name in from_json(job.file_names)},
    )


def _moment(seconds: float | None) -> Any:
    return seconds and datetime.fromtimestamp(seconds, UTC)


def summary(job: JobRow) -> JobSummary:
    return JobSummary(
        id=job.id,
        analysis=job.analysis,
        status=job.status,
        progress=job.progress,
        step=job.step,
        attempts=job.attempt,
        created_at=_moment(job.created_at),
        started_at=_moment(job.started_at),
        finished_at=_moment(job.finished_at),
        error=job.error and Problem.model_validate_json(job.error),
        links=links(job),
    )


def job_response(job: JobRow, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """Splice in the result as the fit process wrote it, without parsing it."""
    body = to_json(summary(job))
    if job.status == "succeeded":
        body = b"".join((body[:-1], b',"result":', job.result, b"}"))
    return Response(body, status, headers, "application/json")


def find_job(caller: Identity, job_id: str, *, with_result: bool = True) -> JobRow:
    if job := caller.store.jobs.get(caller.owner, require_id("job", job_id), with_result=with_result):
        return job
    raise not_found("job", job_id)


def succeeded_job(caller: Identity, job_id: str, *, with_result: bool = True) -> JobRow:
    job = find_job(caller, job_id, with_result=with_result)
    if job.status != "succeeded":
        raise Refusal(409, "no_result", f"This job has no result, because its status is {job.status}.")
    return job


def download(name: str) -> dict[str, str]:
    """Return the headers that make a browser save a reply, and never render it."""
    return {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}",
        "X-Content-Type-Options": "nosniff",
    }
