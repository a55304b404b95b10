"""One route for each analysis in the registry."""

import inspect
from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import APIRouter, Header, Request, Response

from schemas.jobs import UNFINISHED, Job
from schemas.limits import MAX_JSON_BYTES
from schemas.problems import quoted, suggestion
from schemas.registry import ANALYSES, Analysis
from service.bodies import with_body
from service.context import Caller
from service.errors import Refusal
from service.job_view import job_response
from service.routes.jobs import Prefer, job_after
from service.submission import Submission
from service.waiting import preferred_wait, wait_for

router = APIRouter(prefix="/v1/analyses", tags=["Analyses"])

IdempotencyKey = Annotated[
    str | None,
    Header(max_length=255, description="Any unique text. Sending the request again with it returns the same job."),
]


def _endpoint(analysis: Analysis) -> Callable[..., Awaitable[Response]]:
    async def submit(
        request: Request, caller: Caller, prefer: Prefer = None, idempotency_key: IdempotencyKey = None
    ) -> Response:
        submission, seconds = Submission(caller, analysis, idempotency_key or None), preferred_wait(prefer)
        with caller.context.waiting.end_of(submission.job_id, stored=False) as ended:
            job = await with_body(request, MAX_JSON_BYTES, "Upload large tables as datasets.", submission.submit)
            if job.id != submission.job_id:  # a retry
                job = await job_after(caller, job.id, seconds)
            elif seconds:
                caller.context.waiting.watch(job.id)
                await wait_for(ended, seconds)
                job = await job_after(caller, job.id, 0)
        return job_response(job, 202 if job.status in UNFINISHED else 200, {"Location": f"/v1/jobs/{job.id}"})

    return submit


for _analysis in ANALYSES.values():
    router.add_api_route(
        f"/{_analysis.name}",
        _endpoint(_analysis),
        methods=["POST"],
        name=_analysis.name.replace("-", "_"),
        summary=_analysis.name,
        description=inspect.cleandoc(_analysis.request.__doc__ or ""),
        status_code=202,
        response_model=Job,
        response_description="The job was queued. Poll its `Location`.",
    )


@router.post("/{name}", include_in_schema=False)
async def refuse_unknown(name: str) -> None:
    raise Refusal(404, "unknown_analysis", f"There is no analysis {quoted(name)}. {suggestion(name, ANALYSES)}")
