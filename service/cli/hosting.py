"""Starts and stops the parts of the service. The only place where the API and a worker meet."""

from __future__ import annotations

import gc
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from store.errors import StartupError
from store.logs import configure_logs, log
from store.settings import Settings
from workers.runner.worker import Worker

if TYPE_CHECKING:
    from store.backend import Store

_STOP_SECONDS = 10


def open_store(settings: Settings) -> Store:
    from sqlalchemy.exc import DBAPIError

    from store.backend import Store

    try:
        return Store(settings)
    except DBAPIError as error:
        raise StartupError(f"The database cannot be opened: {error.orig}") from error


def _lock_folder(folder: Path) -> FileLock:
    lock = FileLock(folder / "serve.lock", timeout=1)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise StartupError(f"Another Timecourse is serving {folder}. Stop it, or give another --data-dir.") from None
    except OSError as error:
        raise StartupError(f"Cannot write to {folder} ({error.strerror}). Give another --data-dir.") from None
    return lock


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        address = f"{settings.host} port {settings.port}"
        raise StartupError(f"Cannot listen on {address}: {error.strerror}. Give another --port or --host.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@contextmanager
def _running(settings: Settings, worker_for: str | None) -> Iterator[tuple[Store, Worker | None]]:
    """Open the store and, given the analysis to load first, run a worker on it."""
    configure_logs(settings.log_format, settings.log_level)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.setswitchinterval(0.001)  # a busy thread holds up a poll for this long at each hand-over
    with ExitStack() as stack:
        if settings.embedded:
            stack.callback(_lock_folder(settings.data_dir).release)
        after_worker = stack.enter_context(ExitStack())  # it starts before the store, but needs it to stop
        worker = Worker(settings, worker_for) if worker_for else None
        if worker:
            stack.callback(worker.stop)
        gc.disable()  # collecting while libraries load is wasted work
        store = open_store(settings)
        after_worker.callback(store.close)
        yield store, worker


def _start(store: Store, worker: Worker | None) -> None:
    if worker:
        worker.start(store)
    gc.freeze()
    gc.enable()


def serve(settings: Settings) -> None:
    with _running(settings, "gca" if settings.embedded else None) as (store, worker):
        from service.server import Server

        server = Server(store)
        with _listen(settings) as listener:
            _start(store, worker)
            log("serving", url=_url(listener), data=settings.data_dir if settings.embedded else "PostgreSQL")
            server.run([listener])
    log("stopped")


def work(settings: Settings) -> None:
    if settings.embedded:
        raise StartupError(
            "A separate worker needs TIMECOURSE_DATABASE_URL and TIMECOURSE_BROKER_URL. "
            "Without them, `timecourse serve` has its own."
        )
    with _running(settings, "gca") as (store, worker):
        _start(store, worker)
        log("working")
        try:
            while True:
                threading.Event().wait(1)  # Windows delivers Ctrl-C only between waits
        except KeyboardInterrupt:
            log("stopped")


@contextmanager
def private_service(settings: Settings, first_analysis: str, processes: int) -> Iterator[tuple[str, Worker]]:
    """Serve from a temporary folder, for one command's own use. Give the address and the worker."""
    with TemporaryDirectory(prefix="timecourse-", ignore_cleanup_errors=True) as folder:
        own = {"data_dir": Path(folder), "host": "127.0.0.1", "port": 0, "log_level": "warning"}
        alone = {"quick_processes": 0, "general_processes": processes, "precompile": False, "require_keys": False}
        settings = settings.model_copy(update=own | alone | {"database_url": None, "broker_url": None})
        with _running(settings, first_analysis) as (store, worker), _listen(settings) as listener:
            from service.server import Server

            assert worker
            server = Server(store)
            _start(store, worker)
            serving = threading.Thread(target=server.run, args=([listener],), daemon=True)
            serving.start()
            try:
                yield _url(listener), worker
            finally:  # an event loop that outlives the interpreter can crash it
                server.should_exit = server.force_exit = True
                serving.join(_STOP_SECONDS)


def compile_kernels(settings: Settings) -> bool:
    from workers.runner.loading import compile_all

    configure_logs(settings.log_format, settings.log_level)
    return compile_all()
