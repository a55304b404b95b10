"""Child processes, seen from the worker. This module loads quickly, so that they can start before anything else."""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from typing import Any

import psutil

from store.logs import configure_logs
from workers.runner.messages import Assignment, Report

# Forking after use hangs polars and numba's threads.
_SPAWN = multiprocessing.get_context("spawn")
_BLAS_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _child_main(target: Callable[..., None], arguments: tuple[Any, ...], logs: tuple[str, str], nice: int) -> None:
    # A terminal or a service manager signals the whole group. The worker decides what becomes of the job.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    if nice:
        if sys.platform == "win32":
            psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
        else:
            os.nice(nice)
    # One BLAS thread gives the same rounding on every run, and none that spins while idle.
    os.environ.update(dict.fromkeys(_BLAS_THREADS, "1"))
    configure_logs(*logs)
    target(*arguments)


def spawn(target: Callable[..., None], *arguments: Any, logs: tuple[str, str], nice: int) -> BaseProcess:
    process = _SPAWN.Process(target=_child_main, args=(target, arguments, logs, nice))
    process.start()
    return process


def _serve_jobs(pipe: Any, first_analysis: str, threads: int) -> None:
    os.environ["TIMECOURSE_JOB_THREADS"] = str(threads)
    from workers.runner.fitting import Fitter

    with contextlib.suppress(EOFError, ConnectionError):
        Fitter(pipe).serve(first_analysis)


class FitProcess:
    """One process that runs jobs in turn. Talking to a dead one raises EOFError or OSError."""

    def __init__(self, first_analysis: str, threads: int, logs: tuple[str, str], nice: int) -> None:
        self._pipe, far_end = _SPAWN.Pipe()
        self._process = spawn(_serve_jobs, far_end, first_analysis, threads, logs=logs, nice=nice)
        far_end.close()
        self.pid = self._process.pid

    def assign(self, assignment: Assignment) -> None:
        self._pipe.send(assignment)

    def give_table(self, parquet: bytes) -> None:
        self._pipe.send_bytes(parquet)

    def receive(self, timeout: float) -> Report | None:
        return self._pipe.recv() if self._pipe.poll(timeout) else None

    def is_alive(self) -> bool:
        return self._process.is_alive()

    def memory(self) -> int:
        try:
            return int(psutil.Process(self.pid).memory_info().rss)
        except psutil.Error:
            return 0

    def kill(self) -> int | None:
        """End the process, and return its exit code. Safe from any thread."""
        self._process.kill()
        self._process.join()
        return self._process.exitcode
