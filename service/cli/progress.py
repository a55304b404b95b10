"""Shows progress on standard error: a bar in a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Show = Callable[[float, str], None]

_LINE_SECONDS = 3


def _lines(title: str) -> Show:
    last = time.monotonic(), ""

    def show(share: float, step: str) -> None:
        nonlocal last
        line = f"{title} {share:4.0%} {step}"
        if line != last[1] and time.monotonic() > last[0] + _LINE_SECONDS:
            last = time.monotonic(), line
            print(line, file=sys.stderr, flush=True)

    return show


@contextmanager
def progress(title: str) -> Iterator[Show]:
    if not sys.stderr.isatty():
        yield _lines(title)
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    name, step_name = TextColumn("{task.description}", markup=False), TextColumn("{task.fields[step]}", markup=False)
    columns = name, BarColumn(20), TaskProgressColumn(), TimeElapsedColumn(), step_name
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=1, step="")
        yield lambda share, step: bar.update(task, completed=share, step=step)
