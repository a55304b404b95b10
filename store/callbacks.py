"""Notices that are still owed. One is stored with its job, and falls due when the job ends."""

import re
from collections.abc import Collection
from typing import Any
from urllib.parse import urlsplit

from sqlalchemy import Row, delete, select, update

from store.database import Database
from store.models import callbacks, jobs

# No credentials, fragment, backslash, space or other character on which URL parsers disagree.
_PLAIN_URL = re.compile(r"https?://([A-Za-z0-9._-]+|\[[0-9A-Fa-f:]+\])(:\d{1,5})?([/?][!$-\[\]-~]{0,2000})?", re.ASCII)


def is_allowed(url: str, hosts: Collection[str]) -> bool:
    """Match a URL against entries such as `lab.example.org` (the scheme's own port) and `10.0.0.5:9000`."""
    if not _PLAIN_URL.fullmatch(url):
        return False
    parts = urlsplit(url)
    address = parts.netloc.lower()
    usual_port = ":443" if parts.scheme == "https" else ":80"
    return any(form in hosts for form in (address, address + usual_port, address.removesuffix(usual_port)))


class Callbacks:
    def __init__(self, database: Database) -> None:
        self._database = database

    def due(self, limit: int) -> list[Row[Any]]:
        query = (
            select(callbacks, jobs.c.analysis, jobs.c.status, jobs.c.finished_at)
            .join(jobs)
            .where(callbacks.c.due_at <= self._database.now, jobs.c.finished_at.is_not(None))
            .order_by(callbacks.c.due_at)
        )
        with self._database.read() as connection:
            return list(connection.execute(query.limit(limit)))

    def postpone(self, job_id: str, tries: int, seconds: float, *, count_try: bool = False) -> bool:
        """Set the next try. Return False if another worker has tried since `tries` was read."""
        query = update(callbacks).where(callbacks.c.job_id == job_id, callbacks.c.tries == tries)
        later = query.values(tries=tries + count_try, due_at=self._database.now + seconds)
        with self._database.write() as connection:
            return connection.execute(later).rowcount > 0

    def remove(self, job_id: str) -> None:
        with self._database.write() as connection:
            connection.execute(delete(callbacks).where(callbacks.c.job_id == job_id))
