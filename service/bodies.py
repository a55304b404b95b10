"""Receives request bodies within a size limit. Large ones wait on disk until a thread is free to read them."""

import errno
from collections.abc import Callable
from tempfile import SpooledTemporaryFile
from typing import IO, TypeVar

from fastapi import Request
from starlette.datastructures import UploadFile
from starlette.types import Message

from schemas.problems import InputError
from service.context import identify
from store.errors import DiskFullError
from store.settings import MB

T = TypeVar("T")

_SMALL_BYTES = 1 * MB


def _limited(request: Request, limit: int, fix: str) -> Request:
    received = 0

    def check(size: int) -> None:
        if size > limit:
            raise InputError("too_large", f"The body is larger than the limit of {limit // MB:,} MiB. {fix}")

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        check(received)
        return message

    check(int(request.headers.get("content-length", 0)))
    return Request(request.scope, receive)


async def _handle(request: Request, file: IO[bytes], handler: Callable[[bytes], T]) -> T:
    context = identify(request).context
    threads = context.requests if file.seek(0, 2) <= _SMALL_BYTES else context.bulk
    file.seek(0)
    return await threads.run(lambda: handler(file.read()))


async def _from_form(request: Request, handler: Callable[[bytes], T]) -> T:
    async with request.form(max_files=1, max_fields=16) as form:
        for part in form.values():
            if isinstance(part, UploadFile):
                return await _handle(request, part.file, handler)
    raise InputError("no_file", "The form holds no file. Send one, as with `curl -F file=@data.csv`.", "file")


async def with_body(request: Request, limit: int, fix: str, handler: Callable[[bytes], T]) -> T:
    """Call `handler` in a thread, on the body or on the one file of a multipart form."""
    request = _limited(request, limit, fix)
    try:
        if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
            return await _from_form(request, handler)
        with SpooledTemporaryFile(_SMALL_BYTES) as file:
            async for chunk in request.stream():
                file.write(chunk)
            return await _handle(request, file, handler)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise DiskFullError from error
        raise
