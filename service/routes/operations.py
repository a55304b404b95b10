"""Health, readiness and metrics."""

from collections.abc import Callable

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from service.errors import Refusal
from service.openapi import replies
from store.backend import Store

router = APIRouter(tags=["Operations"])


def _answers(probe: Callable[[], object]) -> bool:
    try:
        probe()
    except Exception:
        return False
    return True


@router.get("/healthz")
async def health() -> dict[str, str]:
    """Answer as long as the process lives."""
    return {"status": "ok"}


@router.get("/readyz")
def readiness(request: Request) -> dict[str, str]:
    """Answer 200 if the database and the broker both answer, and 503 if not."""
    store: Store = request.app.state.context.store
    probes = {"database": store.database.ping, "broker": lambda: store.broker.tickets("quick")}
    if silent := [name for name, probe in probes.items() if not _answers(probe)]:
        raise Refusal(503, "not_ready", f"No answer from the {' or the '.join(silent)}.", {"Retry-After": "5"})
    return {"status": "ready"}


@router.get("/metrics", response_class=Response, responses=replies("text/plain"))
def metrics(request: Request) -> Response:
    """Give Prometheus the counts of jobs, the queues' depth and age, and reply times."""
    return Response(generate_latest(request.app.state.metrics.registry), media_type=CONTENT_TYPE_LATEST)
