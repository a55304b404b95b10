"""Recovers jobs whose worker died, replaces lost tickets, and deletes what has expired."""

import time
from collections.abc import Callable, Collection

from store.backend import Store
from store.broker import LANES
from store.logs import log

_DAY_SECONDS = 86_400
_EXPIRY_SECONDS = 600


class Upkeep:
    def __init__(self, store: Store, held: Callable[[], Collection[str]]) -> None:
        self._store = store
        self._held = held
        self._in_touch_since: float | None = None
        self._next_expiry = 0.0

    def recover(self, *, wait_for_lease: bool = True) -> None:
        in_touch_since, self._in_touch_since = self._in_touch_since or time.monotonic(), None
        abandoned = self._store.leases.abandoned(self._held(), wait_for_lease=wait_for_lease)
        self._in_touch_since = in_touch_since
        # After the database was away every lease has lapsed, so living workers get time to renew theirs.
        if not wait_for_lease or time.monotonic() - in_touch_since > self._store.settings.lease_seconds / 4:
            for claim in abandoned:
                self._store.leases.crash(claim, "its worker stopped answering")

    def replace_tickets(self) -> None:
        broker = self._store.broker
        for lane in LANES:
            if backlog := self._store.leases.backlog(lane):
                for _ in range(backlog - broker.tickets(lane)):
                    if not broker.send(lane):
                        return

    def expire(self) -> None:
        days = self._store.settings.expire_days
        if days and time.monotonic() >= self._next_expiry:
            self._next_expiry = time.monotonic() + min(_EXPIRY_SECONDS, days * _DAY_SECONDS)
            before = time.time() - days * _DAY_SECONDS
            jobs, datasets = self._store.jobs.expire(before), self._store.datasets.expire(before)
            if jobs or datasets:
                log("expired", jobs=jobs, datasets=datasets)
