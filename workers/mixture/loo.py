"""Leave-one-out cross-validation by Pareto smoothed importance sampling (Vehtari, Gelman and Gabry, 2017).

Rows go through in small batches, since the whole matrix of rows by draws would run to gigabytes.
"""

import math
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from schemas.table import Floats
from workers.jit import kernel
from workers.mixture.likelihood import pointwise
from workers.mixture.model import Model

HIGH_K = 0.7
_BATCH, _TASK = 32, 1024  # Rows: a batch stays in the cache, and a task is one thread's turn.


@dataclass(frozen=True)
class Pointwise:
    """One value per interval."""

    elpd: Floats
    lpd: Floats
    pareto_k: Floats
    p_disfluent: Floats


def standard_error(elpd: Floats) -> float:
    return math.sqrt(len(elpd) * elpd.var(ddof=1))


def leave_one_out(model: Model, draws: Floats, pool: Executor) -> Pointwise:
    by_parameter, n = np.ascontiguousarray(draws.T), len(draws)
    tail = math.ceil(min(n / 5, 3 * math.sqrt(n)))
    results = np.empty((4, len(model.y)))

    def work(first: int) -> None:
        buffer = np.empty((_BATCH, n))
        for start in range(first, min(first + _TASK, len(model.y)), _BATCH):
            rows = slice(start, start + _BATCH)
            y = model.y[rows]
            ratios, summary = buffer[: len(y)], np.empty((len(y), 3))
            pointwise(by_parameter, y, model.index[rows], model.design.is_mixture, ratios, summary)
            ratios.partition(n - tail - 1, axis=1)
            ratios[:, n - tail :].sort(axis=1)
            elpd, k = _smoothed(ratios, tail)
            shift, density, disfluent = summary.T
            results[:, rows] = shift + elpd, shift + np.log(density), k, disfluent

    list(pool.map(work, range(0, len(model.y), _TASK)))
    return Pointwise(*results)


@kernel
def _smoothed(ratios: Floats, tail: int) -> tuple[Floats, Floats]:
    """Return each row's log predictive density and k. Its ratios end with the `tail` largest in order."""
    rows, n = ratios.shape
    elpd, shapes, excess, log_survival = np.empty(rows), np.empty(rows), np.empty(tail), np.empty(tail)
    for i in range(tail):
        log_survival[i] = math.log1p(-(i + 0.5) / tail)
    for row in range(rows):
        body, top = ratios[row, : n - tail], ratios[row, n - tail :]
        cutoff, largest = body[-1], top[-1]
        for i in range(tail):
            excess[i] = (top[i] - cutoff) / largest
        k, scale = _fit_pareto(excess)
        # A raw ratio times its density is 1, so only the smoothed draws add anything else to the numerator.
        numerator, denominator = float(n - tail), 0.0
        for i in range(n - tail):
            denominator += body[i]
        for i in range(tail):
            weight = top[i]
            if math.isfinite(k) and k != 0:
                weight = min(cutoff + largest * scale * (math.exp(-k * log_survival[i]) - 1) / k, largest)
            numerator += weight / top[i]
            denominator += weight
        elpd[row], shapes[row] = math.log(numerator / denominator), k
    return elpd, shapes


@kernel
def _fit_pareto(x: Floats) -> tuple[float, float]:
    """Return the shape and scale of sorted excesses (Zhang and Stephens, 2009), with PSIS's weak prior on the shape."""
    n = len(x)
    quartile, m = x[int(n / 4 + 0.5) - 1], 30 + int(math.sqrt(n))
    if not quartile > 1e-20 * x[-1]:
        return math.inf, math.nan
    theta, product, logs = np.empty(m), np.ones(m), np.zeros(m)
    for j in range(m):
        theta[j] = 1 / x[-1] + (1 - math.sqrt(m / (j + 0.5))) / (3 * quartile)
    # Sums of log(1 - theta x) as logarithms of products, taken just often enough to stay within a float's range.
    run = int(600 / max(math.log(1 - theta[0] * x[-1]), -math.log(1 - theta[-1] * x[-1])))
    for start in range(0, n, run):
        for i in range(start, min(start + run, n)):
            value = x[i]
            for j in range(m):
                product[j] *= 1 - theta[j] * value
        for j in range(m):
            logs[j] += math.log(product[j]) / n
            product[j] = 1.0
    best, total, mean = -math.inf, 0.0, 0.0
    for j in range(m):
        logs[j] = n * (math.log(-theta[j] / logs[j]) - logs[j] - 1)
        best = max(best, logs[j])
    for j in range(m):
        weight = math.exp(logs[j] - best)
        total, mean = total + weight, mean + weight * theta[j]
    mean, k = mean / total, 0.0
    for i in range(n):
        k += math.log1p(-mean * x[i]) / n
    return (n * k + 5) / (n + 10), -k / mean
