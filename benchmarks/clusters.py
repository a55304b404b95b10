"""Cluster tests with 10,000 permutations, beside MNE-Python."""

import importlib.util
import time
from functools import partial

import numpy as np
import polars as pl
from scipy import stats

from benchmarks.harness import Harness
from schemas.table import Floats

PERMUTATIONS = 10_000
REQUEST = {"outcome": "Looks", "time": "Time", "participant": "Subject", "conditions": ["Condition"]}


def simulate(shape: tuple[int, int, int], seed: int) -> Floats:
    """Return (participants, conditions, bins) proportions that rise later in each further condition."""
    rng = np.random.default_rng(seed)
    midpoint = rng.normal(0.5, 0.06, (*shape[:2], 1)) + 0.03 * np.arange(shape[1])[:, None]
    return rng.binomial(20, 0.15 + 0.7 / (1 + np.exp((midpoint - np.linspace(0, 1, shape[2])) / 0.12))) / 20


def time_mne(curves: Floats) -> float | None:
    if not importlib.util.find_spec("mne"):
        return None
    import mne.stats

    people, conditions, _ = curves.shape

    def repeated_f(*cells: Floats) -> Floats:
        return mne.stats.f_mway_rm(np.swapaxes(cells, 0, 1), [conditions], "A", return_pvals=False)[0]

    if conditions == 2:
        test = partial(
            mne.stats.permutation_cluster_1samp_test, curves[:, 1] - curves[:, 0], stats.t.isf(0.025, people - 1)
        )
    else:
        threshold = stats.f.isf(0.05, conditions - 1, (conditions - 1) * (people - 1))
        test = partial(
            mne.stats.permutation_cluster_test, list(curves.swapaxes(0, 1)), threshold, tail=1, stat_fun=repeated_f
        )
    test(n_permutations=10, verbose="error")
    started = time.perf_counter()
    test(n_permutations=PERMUTATIONS, verbose="error")
    return time.perf_counter() - started


def run(bench: Harness, seed: int) -> None:
    for shape in (20, 2, 30), (60, 4, 50), (150, 4, 200):
        curves = simulate(shape, seed)
        subject, condition, step = np.indices(shape).reshape(3, -1)
        table = pl.DataFrame({"Subject": subject, "Condition": condition, "Time": 20 * step, "Looks": curves.ravel()})
        request = REQUEST | {"dataset": table.write_csv().encode(), "permutations": PERMUTATIONS}
        workload = "{} participants x {} conditions x {} bins".format(*shape)
        bench.analysis("clusters", workload, request, {"MNE": partial(time_mne, curves)})
