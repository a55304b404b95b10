"""What a route needs: the store, who is asking, and threads for work that blocks."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Annotated, TypeVar, TypeVarTuple

from fastapi import Depends, Query, Request

from service.errors import not_found
from service.waiting import Waiting
from store.backend import Store

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

Offset = Annotated[int, Query(ge=0, le=10**9, description="How many items to skip.")]
Limit = Annotated[int, Query(ge=1, le=1000)]


class Threads:
    def __init__(self, count: int) -> None:
        self._executor = ThreadPoolExecutor(count)

    async def run(self, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._executor, function, *arguments)


class Context:
    """Each kind of work has its own threads, so that a poll never queues behind an upload."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.lookups = Threads(4)
        self.requests = Threads(4)
        self.bulk = Threads(2)
        """For large bodies. Two at a time bounds the memory that reading them takes."""
        self.waiting = Waiting(store, self.lookups.run)


@dataclass(frozen=True)
class Identity:
    owner: str
    context: Context

    @property
    def store(self) -> Store:
        return self.context.store


def identify(request: Request) -> Identity:
    return Identity(request.state.owner, request.app.state.context)


async def _caller(request: Request) -> Identity:
    return identify(request)


Caller = Annotated[Identity, Depends(_caller)]


def require_id(kind: str, value: str) -> str:
    """Keep what cannot be an id, such as a NUL, from reaching the database."""
    if not (value.isascii() and value.isalnum()):
        raise not_found(kind, value)
    return value


def next_page(request: Request, offset: int, limit: int, total: int) -> str | None:
    if offset + limit >= total:
        return None
    url = request.url.include_query_params(offset=offset + limit)
    return f"{url.path}?{url.query}"
