"""Holds replies until a job ends, for `Prefer: wait` (RFC 7240)."""

import asyncio
import contextlib
import re
import time
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from sqlalchemy.exc import SQLAlchemyError

from store.backend import Store

LONGEST_WAIT_SECONDS = 300
_PREFERENCE = re.compile(r'(?:^|,)\s*wait\s*=\s*"?([0-9]{1,12}(?:\.[0-9]{1,12})?)', re.IGNORECASE)


def preferred_wait(header: str | None) -> float:
    found = _PREFERENCE.search(header or "")
    return min(float(found[1]), LONGEST_WAIT_SECONDS) if found else 0.0


class Waiting:
    """Jobs that end in this process wake their waiters at once. One query watches all that may end elsewhere."""

    def __init__(self, store: Store, in_thread: Callable[..., Awaitable[Any]]) -> None:
        self._store = store
        self._in_thread = in_thread
        self._waiters: dict[str, set[asyncio.Event]] = {}
        self._loop: asyncio.AbstractEventLoop | None = None
        self._watcher: asyncio.Task[None] | None = None
        self._watched: set[str] = set()
        self._newest = 0.0
        self._closed = False
        store.jobs.on_end.append(self._announce)

    @contextlib.contextmanager
    def end_of(self, job_id: str, *, stored: bool = True) -> Iterator[asyncio.Event]:
        """Give an event that is set when the job ends. Enter before reading or storing the job, to miss no end."""
        self._loop = asyncio.get_running_loop()
        ended = asyncio.Event()
        if self._closed:
            ended.set()
        waiters = self._waiters.setdefault(job_id, set())
        waiters.add(ended)
        if stored:
            self.watch(job_id)
        try:
            yield ended
        finally:
            waiters.remove(ended)
            if not waiters:
                del self._waiters[job_id]
                self._watched.discard(job_id)

    def watch(self, job_id: str) -> None:
        """Look for the end of an awaited job in the database too, if another process may run it."""
        if not self._store.settings.embedded:
            self._watched.add(job_id)
            self._newest = time.monotonic()
            if not self._watcher or self._watcher.done():
                self._watcher = asyncio.create_task(self._watch_database())

    def close(self) -> None:
        """Release every held reply, so that the server can stop."""
        self._closed = True
        for job_id in self._waiters:
            self._wake(job_id)

    def _announce(self, job_id: str) -> None:
        if self._loop and job_id in self._waiters and not self._closed:
            self._loop.call_soon_threadsafe(self._wake, job_id)

    def _wake(self, job_id: str) -> None:
        for ended in self._waiters.get(job_id, ()):
            ended.set()

    async def _watch_database(self) -> None:
        while self._watched:
            # Looking less often as the waits grow older adds little to any of them.
            age = time.monotonic() - self._newest
            await asyncio.sleep(min(0.05, max(0.004 + 0.0004 * len(self._watched), age / 10)))
            watched = set(self._watched)
            with contextlib.suppress(SQLAlchemyError):
                for job_id in watched - await self._in_thread(self._store.jobs.unfinished, watched):
                    self._wake(job_id)


async def wait_for(event: asyncio.Event, seconds: float) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
