"""Every refusal is an RFC 9457 problem."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic_core import to_json
from sqlalchemy.exc import OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from schemas.jobs import FieldError, Problem
from schemas.problems import InputError, quoted, suggestion
from store.errors import DiskFullError, QueueFullError, is_disk_fault
from store.logs import log

PROBLEM_JSON = "application/problem+json"
_MOST_ERRORS = 20
_RETRY_SOON = {"Retry-After": "5"}


class Refusal(Exception):
    def __init__(self, status: int, code: str, detail: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(detail)
        self.problem = Problem.of(status, code, detail)
        self.headers = headers


def not_found(kind: str, name: str) -> Refusal:
    return Refusal(404, f"unknown_{kind}", f"There is no {kind} {quoted(name)}. It may have been deleted.")


def _path_in(data: Any, location: Sequence[int | str], *, missing: bool) -> str | None:
    """Name a field by the steps that exist in the data, which drops pydantic's labels for the arms of a union."""
    steps = []
    for position, step in enumerate(location, 1):
        if isinstance(data, dict) and step in data:
            data = data[step]
        elif isinstance(data, list) and isinstance(step, int):
            data = data[step] if step < len(data) else None
        elif not (missing and position == len(location)):
            continue
        steps.append(str(step)[:100])
    return ".".join(steps) or None


def _advice(error: Mapping[str, Any], known_fields: Iterable[str]) -> str:
    if error["type"] == "missing":
        return "This field is required."
    if error["type"] == "extra_forbidden":
        hint = suggestion(str(error["loc"][-1]), known_fields) if len(error["loc"]) == 1 else "See /docs."
        return f"There is no such field. {hint}"
    return str(error["msg"]).removeprefix("Value error, ").rstrip(".") + "."


def invalid_fields(errors: Sequence[Mapping[str, Any]], data: Any, known_fields: Iterable[str] = ()) -> Refusal:
    # A misspelt field is also a missing one, and the misspelling is the news.
    ordered = sorted(errors, key=lambda error: error["type"] != "extra_forbidden")[:_MOST_ERRORS]
    faults = [
        FieldError(
            field=_path_in(data, error["loc"], missing=error["type"] == "missing"), detail=_advice(error, known_fields)
        )
        for error in ordered
    ]
    detail = " ".join(f"{fault.field}: {fault.detail}" if fault.field else fault.detail for fault in faults[:3])
    refusal = Refusal(422, "invalid_request", detail)
    refusal.problem.field, refusal.problem.errors = faults[0].field, faults
    return refusal


def _refusal_for(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case InputError():
            refusal = Refusal(413 if error.code == "too_large" else 422, error.code, error.detail)
            refusal.problem.field = error.field
            return refusal
        case RequestValidationError():
            errors = [fault | {"loc": fault["loc"][1:]} for fault in error.errors()]
            return invalid_fields(errors, {fault["loc"][0]: None for fault in errors})
        case HTTPException():
            code = {404: "unknown_route", 405: "wrong_method"}.get(error.status_code, "bad_request")
            return Refusal(error.status_code, code, f"{error.detail.rstrip('.')}. See /docs.", error.headers)
        case ClientDisconnect():
            return Refusal(400, "incomplete_body", "The connection closed before the whole body had arrived.")
        case QueueFullError():
            detail = "You have as many queued jobs as this server allows. Send this one again when some have run."
            return Refusal(429, "queue_full", detail, _RETRY_SOON)
        case MemoryError():
            return Refusal(413, "too_large", "The server has too little memory for this. Send a smaller table.")
    if is_disk_fault(error):
        detail = "The server's disk is full, so nothing was stored. Delete old jobs and datasets, or free some space."
        return Refusal(507, "disk_full", detail)
    if isinstance(error, OperationalError | PoolTimeoutError):
        log("database_error", logging.WARNING, error=repr(getattr(error, "orig", error)))
        return Refusal(503, "database_unavailable", "The database is not answering. Try again shortly.", _RETRY_SOON)
    return Refusal(500, "internal_error", "A fault in Timecourse stopped this request. The server's log has the cause.")


def problem_response(error: Exception) -> Response:
    refusal = _refusal_for(error)
    return Response(to_json(refusal.problem), refusal.problem.status, refusal.headers, PROBLEM_JSON)


def handle_errors(app: FastAPI) -> None:
    async def handle(_: Request, error: Exception) -> Response:
        return problem_response(error)

    ours = Refusal, InputError, QueueFullError, DiskFullError
    theirs = RequestValidationError, HTTPException, ClientDisconnect, MemoryError, OperationalError, PoolTimeoutError
    for kind in (*ours, *theirs, Exception):
        app.add_exception_handler(kind, handle)
