"""Jobs: poll, list, cancel, delete, and download their tables and files."""

import mimetypes
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response
from pydantic_core import from_json

from schemas.jobs import UNFINISHED, Job, JobPage, Status
from schemas.problems import quoted, suggestion
from schemas.registry import ANALYSES
from service.context import Caller, Identity, Limit, Offset, next_page, require_id
from service.errors import Refusal, not_found
from service.export import records_csv, result_tables
from service.job_view import download, find_job, job_response, succeeded_job, summary
from service.openapi import replies
from service.waiting import preferred_wait, wait_for
from store.jobs import JobRow

router = APIRouter(prefix="/v1/jobs", tags=["Jobs"])

Prefer = Annotated[
    str | None,
    Header(
        description="`wait=N` holds the reply until the job ends or N seconds pass.",
        openapi_examples={"wait": {"value": "wait=30"}},
    ),
]


async def job_after(caller: Identity, job_id: str, seconds: float) -> JobRow:
    """Return a job as soon as it has ended, or as it is after `seconds`."""
    look_up = caller.context.lookups.run
    if not seconds:
        return await look_up(find_job, caller, job_id)
    with caller.context.waiting.end_of(require_id("job", job_id)) as ended:
        job = await look_up(find_job, caller, job_id)
        if job.status not in UNFINISHED:
            return job
        await wait_for(ended, seconds)
    return await look_up(find_job, caller, job_id)


@router.get("/{job_id}", response_model=Job)
async def get_job(job_id: str, caller: Caller, prefer: Prefer = None) -> Response:
    """Poll a job. It has a `result` once it has succeeded, and an `error` if it has failed."""
    return job_response(await job_after(caller, job_id, preferred_wait(prefer)))


@router.get("")
def list_jobs(
    request: Request,
    caller: Caller,
    status: Status | None = None,
    analysis: Annotated[str | None, Query(pattern="^[a-z-]+$")] = None,
    offset: Offset = 0,
    limit: Limit = 100,
) -> JobPage:
    """List your jobs, without their results."""
    jobs, total = caller.store.jobs.page(caller.owner, offset, limit, status, analysis)
    return JobPage(items=list(map(summary, jobs)), total=total, next=next_page(request, offset, limit, total))


@router.post("/{job_id}/cancel", response_model=Job)
def cancel_job(job_id: str, caller: Caller) -> Response:
    """Stop a job. One that has already ended is returned as it is."""
    caller.store.jobs.cancel(caller.owner, require_id("job", job_id))
    return job_response(find_job(caller, job_id))


@router.delete("/{job_id}", status_code=204)
def delete_job(job_id: str, caller: Caller) -> None:
    """Delete a job with its result and files, stopping it if need be. Its datasets stay."""
    if not caller.store.jobs.delete(caller.owner, require_id("job", job_id)):
        raise not_found("job", job_id)


@router.get("/{job_id}/tables/{name}.csv", response_class=Response, responses=replies("text/csv"))
def get_table(job_id: str, name: str, caller: Caller) -> Response:
    """Download one table of a result. The job's `links.tables` lists them."""
    job = succeeded_job(caller, job_id)
    tables = result_tables(ANALYSES[job.analysis].result)
    if name not in tables:
        raise Refusal(404, "unknown_table", f"The result has no table {quoted(name)}. {suggestion(name, tables)}")
    records = from_json(job.result).get(name) or []
    text = records_csv([records] if isinstance(records, dict) else records, tables[name])
    return Response(text, headers=download(f"{name}.csv"), media_type="text/csv")


@router.get("/{job_id}/files/{name}", response_class=Response, responses=replies("*/*"))
def get_file(job_id: str, name: str, caller: Caller) -> Response:
    """Download what is too bulky for the result, such as posterior draws. The job's `links.files` lists them."""
    names = from_json(succeeded_job(caller, job_id, with_result=False).file_names)
    content = caller.store.jobs.file(caller.owner, job_id, name) if name in names else None
    if content is None:
        hint = suggestion(name, names) if names else "It made none."
        raise Refusal(404, "unknown_file", f"The job has no file {quoted(name)}. {hint}")
    media_type, encoding = mimetypes.guess_type(name)
    return Response(
        content, 200, download(name), media_type if media_type and not encoding else "application/octet-stream"
    )
