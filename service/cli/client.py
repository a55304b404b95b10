"""Talks to a service for `run` and `demo`."""

import contextlib
import json
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from typing import Any, Self
from urllib.error import HTTPError
from urllib.parse import quote, urlsplit
from urllib.request import ProxyHandler, Request, build_opener

from pydantic_core import from_json, to_json

Json = dict[str, Any]

_POLL = {"Prefer": "wait=0.5"}
_REPLY_SECONDS = 900
_OUTAGE_SECONDS = 60


class CommandError(Exception):
    """A command cannot go on. The message gives the cause and the fix."""


class RefusedError(CommandError):
    """The service answered, and said no."""


class UnreachableError(CommandError):
    """The service may answer later."""


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise CommandError(f"Cannot read {path}: {error.strerror}.") from None


def explain(problem: Json) -> str:
    field, detail = problem.get("field"), str(problem["detail"])
    return f"{field}: {detail}" if field and not detail.startswith(f"{field}:") else detail


@dataclass(frozen=True)
class RequestFile:
    fields: Json
    uploads: dict[str, Path]
    """The files that fields name as `{"$upload": PATH}`, which is relative to the request's own file."""

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            fields = json.loads(read_bytes(path))
        except (ValueError, RecursionError) as error:
            raise CommandError(f"{path} is not JSON: {error}.") from None
        if not isinstance(fields, dict):
            raise CommandError(f"{path} must hold a JSON object of the analysis's fields.")
        return cls.of(fields, path.parent)

    @classmethod
    def of(cls, fields: Json, folder: Path) -> Self:
        named = {name: value for name, value in fields.items() if isinstance(value, dict) and "$upload" in value}
        return cls(fields, {name: folder / str(value["$upload"]) for name, value in named.items()})


class Client:
    def __init__(self, url: str, key: str | None = None) -> None:
        if not url.startswith(("http://", "https://")):
            raise CommandError(f"{url} is not a server's address. Give one such as http://127.0.0.1:8000.")
        self.url = url.rstrip("/")
        self._key = key
        is_local = urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1")
        self._opener = build_opener(ProxyHandler({} if is_local else None))

    def call(self, path: str, body: bytes | None = None, headers: Mapping[str, str] = {}) -> bytes:
        """GET, or POST if there is a body."""
        request = Request(self.url + path, body, dict(headers))
        if self._key:
            request.add_unredirected_header("Authorization", f"Bearer {self._key}")
        try:
            with self._opener.open(request, timeout=_REPLY_SECONDS) as reply:
                return bytes(reply.read())
        except HTTPError as refusal:
            with refusal:
                raise self._error(refusal) from None
        except (OSError, HTTPException) as error:
            raise UnreachableError(f"No answer from {self.url}: {getattr(error, 'reason', error)}.") from None

    def _error(self, refusal: HTTPError) -> CommandError:
        kind = UnreachableError if refusal.code in (502, 503, 504) else RefusedError
        if refusal.code == 401:
            return kind(f"{self.url} needs a valid key. Put yours in the variable TIMECOURSE_KEY.")
        if refusal.headers.get_content_type() == "application/problem+json":
            return kind(explain(from_json(refusal.read())))
        return kind(f"{self.url} answered {refusal.code} {refusal.reason}. Is it a Timecourse server?")

    def upload(self, path: Path) -> str:
        content = read_bytes(path)
        try:
            return str(from_json(self.call("/v1/datasets", content))["id"])
        except CommandError as error:
            raise CommandError(f"Uploading {path}: {error}") from None

    def submit(self, analysis: str, request: RequestFile) -> Json:
        fields = request.fields | {name: self.upload(path) for name, path in request.uploads.items()}
        path = f"/v1/analyses/{quote(analysis, safe='')}"
        return dict(from_json(self.call(path, to_json(fields), {"Content-Type": "application/json"})))

    def finish(self, job: Json, on_poll: Callable[[Json], None]) -> Json:
        """Return a job once it has succeeded. It outlasts a restart of the service, and Ctrl-C cancels it."""
        path, answered = f"/v1/jobs/{job['id']}", time.monotonic()
        try:
            while job["status"] in ("queued", "running"):
                on_poll(job)
                try:
                    job, answered = from_json(self.call(path, headers=_POLL)), time.monotonic()
                except UnreachableError as error:
                    if time.monotonic() > answered + _OUTAGE_SECONDS:
                        raise CommandError(f"{error} The job will be at {self.url}{path}.") from None
                    time.sleep(0.5)
        except KeyboardInterrupt:
            with contextlib.suppress(CommandError):
                self.call(f"{path}/cancel", b"")
            raise
        if job["status"] != "succeeded":
            raise CommandError(explain(job["error"]) if job["error"] else "The job was cancelled.")
        return job
