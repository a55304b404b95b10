"""Watches one attempt at a job: relays its progress, renews its lease, enforces its limits and stores its end."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from schemas.jobs import Problem
from store.backend import Store
from store.errors import is_disk_fault
from store.leases import Claim
from store.logs import log
from store.settings import MB
from workers.runner.messages import Advanced, Assignment, Failed, NeedTable, Ready, Succeeded
from workers.runner.process import FitProcess

T = TypeVar("T")

_TICK_SECONDS = 0.2
_DATABASE_PATIENCE_SECONDS = 60
_LARGEST_VALUE = 900 * MB  # SQLite and PostgreSQL both stop near 1 GB


class Attempt:
    def __init__(
        self, store: Store, process: FitProcess, claim: Claim, stopping: threading.Event, *, quick_only: bool
    ) -> None:
        self._store = store
        self._leases = store.leases
        self._process = process
        self._claim = claim
        self._stopping = stopping
        self._quick_only = quick_only
        self._latest: tuple[float, str | None] = (0.0, None)
        self._started: float | None = None
        """When the analysis itself began, after any compiling."""

    def run(self) -> None:
        claim = self._claim
        try:
            self._process.assign(Assignment(claim.id, claim.owner, claim.analysis, claim.request))
            end = self._watch()
        except (EOFError, OSError):
            exit_code = self._process.kill()
            if self._stopping.is_set():
                self._leases.requeue(claim, "shutdown")
            else:
                self._patiently(lambda: self._leases.crash(claim, f"exit code {exit_code}"))
            return
        except BaseException:
            self._process.kill()  # it is in mid-job, and must not answer the next one with this result
            raise
        if isinstance(end, Succeeded):
            self._store_result(end)
        elif end:
            self._patiently(lambda: self._leases.fail(claim, end.problem))

    def _watch(self) -> Succeeded | Failed | None:
        next_tick = time.monotonic() + _TICK_SECONDS
        while True:
            match report := self._process.receive(max(0.0, next_tick - time.monotonic())):
                case Succeeded() | Failed():
                    return report
                case Ready():
                    self._started, self._latest = time.monotonic(), (0.0, None)
                case Advanced(progress, step):
                    self._latest = progress, step.replace("\0", "")
                case NeedTable():
                    self._give_table(report.dataset_id)
            if time.monotonic() >= next_tick:
                if problem := self._broken_limit():
                    self._process.kill()
                    return Failed(problem)
                if not self._still_ours():
                    self._process.kill()
                    return None
                next_tick = time.monotonic() + _TICK_SECONDS

    def _give_table(self, dataset_id: str) -> None:
        parquet = self._patiently(lambda: self._store.datasets.parquet(self._claim.owner, dataset_id))
        self._process.give_table(parquet or b"")

    def _elapsed(self) -> float:
        return 0.0 if self._started is None else time.monotonic() - self._started

    def _broken_limit(self) -> Problem | None:
        settings = self._store.settings
        if self._elapsed() > settings.job_seconds:
            code, limit, setting = "time_limit", f"{settings.job_seconds:g} seconds", "JOB_SECONDS"
        elif self._process.memory() > settings.job_memory_mb * MB:
            code, limit, setting = "memory_limit", f"{settings.job_memory_mb} MB of memory", "JOB_MEMORY_MB"
        else:
            return None
        detail = f"The job passed this server's limit of {limit}. Make it smaller, or raise TIMECOURSE_{setting}."
        return Problem.of(422, code, detail)

    def _still_ours(self) -> bool:
        # While the database is away the fit goes on: its result will be stored only if the job is still ours.
        with contextlib.suppress(SQLAlchemyError):
            if self._quick_only and self._elapsed() > self._store.settings.quick_seconds:
                self._leases.requeue(self._claim, "not quick after all", lane="long")
                return False
            return self._leases.renew(self._claim, *self._latest)
        return True

    def _store_result(self, end: Succeeded) -> None:
        values = [end.result, *end.files.values(), end.dataset.parquet if end.dataset else b""]
        if max(map(len, values)) > _LARGEST_VALUE:
            detail = f"The result is over {_LARGEST_VALUE // MB} MB, too large to store. Split the job."
            self._leases.fail(self._claim, Problem.of(422, "result_too_large", detail))
            return
        try:
            self._patiently(lambda: self._leases.succeed(self._claim, end.result, end.dataset, end.files))
        except DBAPIError as error:
            if self._stopping.is_set():
                self._leases.requeue(self._claim, "shutdown")
            elif is_disk_fault(error):
                detail = "The server's disk has no room for the result. Free some space, and send the job again."
                self._leases.fail(self._claim, Problem.of(507, "disk_full", detail))
            else:
                raise

    def _patiently(self, action: Callable[[], T]) -> T:
        """Outlast a database restart or a full disk. After that the lease lapses, and the job runs again."""
        deadline = time.monotonic() + _DATABASE_PATIENCE_SECONDS
        while True:
            try:
                return action()
            except DBAPIError as error:
                log("database_error", logging.WARNING, job=self._claim.id, error=repr(error.orig))
                if time.monotonic() > deadline or self._stopping.wait(0.5):
                    raise
                with contextlib.suppress(SQLAlchemyError):
                    self._leases.renew(self._claim, *self._latest)
