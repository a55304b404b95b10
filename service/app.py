"""The FastAPI application."""

from functools import partial
from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from service.access import DOCS_FILES, Access
from service.context import Context
from service.errors import handle_errors
from service.metrics import Metrics, Timing
from service.openapi import describe
from service.routes import analyses, convert, datasets, jobs, operations, pages

_DESCRIPTION = """Upload a table to `/v1/datasets`, post a request to an analysis, and poll the job that comes back.
With the header `Prefer: wait=30` the result arrives in the first reply. Each example runs as it stands."""


def create_app(context: Context) -> FastAPI:
    app = FastAPIOffline(
        title="Timecourse",
        version=version("timecourse"),
        description=_DESCRIPTION,
        static_url=DOCS_FILES,
        redoc_url=None,
        redirect_slashes=False,
        swagger_ui_parameters={"defaultModelsExpandDepth": 0, "validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.context = context
    app.state.metrics = Metrics(context.store)
    for routes in (analyses, jobs, pages, datasets, convert, operations):
        app.include_router(routes.router)
    handle_errors(app)
    app.add_middleware(Access, context=context)
    app.add_middleware(Timing, metrics=app.state.metrics)
    app.openapi = partial(describe, app)  # type: ignore[method-assign]
    return app
