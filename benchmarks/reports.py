"""Reports and figures, and what rendering costs a poll."""

import sys
import threading
import time

import numpy as np
import polars as pl

from benchmarks.harness import Harness, Row, memory_of
from benchmarks.processes import Api, Json
from schemas.registry import ANALYSES

_SIZES = {"small": (10, 15), "usual": (60, 50), "ten times usual": (600, 50)}  # participants, bins


def _curves(api: Api, people: int, bins: int, seed: int) -> Json:
    rng = np.random.default_rng(seed)
    person, word, step = np.indices((people, 4, bins)).reshape(3, -1)
    middle = rng.normal(0.45, 0.06, (people, 4))[person, word] + 0.03 * word
    looks = 1 / (1 + np.exp(10 * (middle - step / bins))) + rng.normal(0, 0.08, step.size)
    frame = pl.DataFrame({"person": person, "word": word, "time": 20 * step, "looks": looks})
    fields = {"outcome": "looks", "time": "time", "participant": "person", "conditions": ["word"]}
    return {"dataset": api.upload(frame.write_csv().encode()), **fields}


def _first_fetch(bench: Harness, workload: str, path: str) -> None:
    """Time one request, since later ones find the figures already drawn."""
    started = time.perf_counter()
    size = len(bench.api.http.get(path).raise_for_status().content)
    seconds = time.perf_counter() - started
    bench.rows.append(Row("reports", f"{workload} ({size / 1000:,.0f} kB)", seconds, memory_of(bench.server.tree())))
    print(bench.rows[-1].markdown(), file=sys.stderr)


def _polls(bench: Harness, job: Json) -> None:
    done = threading.Event()

    def render() -> None:
        while not done.is_set():  # a new label each time, so that nothing is reused
            bench.api.http.get(job["links"]["plots"]["participants"], params={"x_label": time.time()})

    def poll() -> None:
        bench.api.http.get(job["links"]["self"]).raise_for_status()

    bench.measure("reports", "a poll, idle", poll)
    renderer = threading.Thread(target=render)
    renderer.start()
    try:
        bench.measure("reports", "a poll, while figures are drawn", poll)
    finally:
        done.set()
        renderer.join()


def run(bench: Harness, seed: int) -> None:
    api = bench.api
    first = api.job("gca", _curves(api, *_SIZES["small"], seed))
    _first_fetch(bench, "gca, small, starting the renderers", first["links"]["report"])
    for name, (people, bins) in _SIZES.items():
        links = api.job("gca", _curves(api, people, bins, seed))["links"]
        _first_fetch(bench, f"gca, {name}: {4 * people * bins:,} rows", links["report"])
        if name == "usual":
            _first_fetch(bench, "its curves as a 300 dpi PNG", links["plots"]["curves"].replace(".svg", ".png"))
            _first_fetch(bench, "its report again", links["report"])
    for analysis in ANALYSES:
        job = api.job(analysis, api.example(analysis))
        _first_fetch(bench, f"{analysis}, the example", job["links"]["report"])
    _polls(bench, first)
