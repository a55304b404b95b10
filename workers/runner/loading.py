"""Loads an analysis and its kernels, compiling them if they are not in the cache."""

import hashlib
import importlib
import logging
import os
import sys
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from types import ModuleType
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path

from store.logs import log


def _cache_folder() -> Path:
    return Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("timecourse") / "kernels")


def _announcer(on_compile: Callable[[str], None]) -> Any:
    import workers.jit  # noqa: F401 (sets numba's cache folder, so it must come first)

    class Announcer(importlib.import_module("numba.core.event").Listener):  # type: ignore[misc]
        def on_start(self, event: Any) -> None:
            function = event.data["dispatcher"].py_func
            if function.__module__.startswith("workers."):
                on_compile(function.__name__.strip("_"))

        def on_end(self, event: Any) -> None:
            pass

    return Announcer()


def load(name: str, on_step: Callable[[str], None]) -> ModuleType:
    from schemas.registry import ANALYSES

    compiled: list[str] = []

    def on_compile(kernel: str) -> None:
        if not compiled:
            log("compiling", analysis=name, note="(first start only)")
        compiled.append(kernel)
        on_step(f"Compiling {name} for this machine, once only: kernel {len(compiled)}, {kernel}")

    on_step(f"Loading {name}")
    announcer = _announcer(on_compile)
    module = importlib.import_module(ANALYSES[name].module)
    # Analyses such as trace and trace-fit share kernels, which only one process should compile.
    lock = FileLock(_cache_folder() / f"{name.partition('-')[0]}.lock")
    with lock, importlib.import_module("numba.core.event").install_listener("numba:compile", announcer):
        started = time.monotonic()
        module.warm()
    if compiled:
        log("compiled", analysis=name, kernels=len(compiled), seconds=round(time.monotonic() - started, 1))
    return module


def _marker() -> Path:
    """Name a file whose presence says that this installation's kernels are all in the cache."""
    sources = sorted(Path(__file__).parent.parent.rglob("*.py"))
    state = [sys.version, version("numba"), *((str(path), path.stat().st_mtime_ns) for path in sources)]
    return _cache_folder() / f"{hashlib.sha256(repr(state).encode()).hexdigest()[:16]}.compiled"


def all_compiled() -> bool:
    return _marker().exists()


def compile_all() -> bool:
    """Fill the cache for every analysis, and say whether that worked."""
    from schemas.registry import ANALYSES

    complete = True
    for name in ANALYSES:
        try:
            load(name, lambda step: None)
        except Exception:
            log("compile_failed", logging.ERROR, traceback=True, analysis=name)
            complete = False
    if complete:
        _marker().touch()
    return complete
