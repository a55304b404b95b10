"""Leave-one-out cross-validation by Pareto smoothed importance sampling (Vehtari, Gelman and Gabry, 2017).

Rows go through in small batches, since the whole matrix of rows by draws would run to gigabytes.
"""

import math
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from schemas.table import Floats
from workers.jit import kernel
from workers.mixture.exponential import exp_negative
from workers.mixture.likelihood import BETA, DELTA, GAP, SIGMA, THETA, Indices, U, V, W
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
            _densities(by_parameter, y, model.index[rows], model.design.is_mixture, ratios, summary)
            ratios.partition(n - tail - 1, axis=1)
            ratios[:, n - tail :].sort(axis=1)
            elpd, k = _smoothed(ratios, tail)
            shift, density, disfluent = summary.T
            results[:, rows] = shift + elpd, shift + np.log(density), k, disfluent

    list(pool.map(work, range(0, len(model.y), _TASK)))
    return Pointwise(*results)


@kernel
def _densities(p: Floats, y: Floats, index: Indices, is_mixture: bool, inverse: Floats, summary: Floats) -> None:
    """Evaluate each row's density under every draw. `p` is (parameters, draws).

    Densities stay off the log scale, to spare a logarithm and an exponential for each. `inverse` (rows, draws) gets
    exp(shift) / density. `summary` (rows, 3) gets the shift, the mean of density / exp(shift), and the mean probability
    that the row is disfluent.
    """
    n = p.shape[1]
    fluent, slow = np.empty(n), np.empty(n)
    for row in range(len(y)):
        at, value, out = index[row], y[row], inverse[row]
        beta, u, w, sigma, gap, delta = p[at[BETA]], p[at[U]], p[at[W]], p[at[SIGMA]], p[at[GAP]], p[at[DELTA]]
        theta, v = p[at[THETA]], p[at[V]]
        for k in range(n):
            out[k] = value - beta[k] - u[k] - w[k]
        for k in range(n):
            fluent[k] = 0.5 * (out[k] / sigma[k]) ** 2
        for k in range(n):
            slow[k] = 0.5 * ((out[k] - delta[k]) / (sigma[k] + gap[k])) ** 2
        # One draw sets the scale. If others differ from it by the range of a float, no weighting can save the row.
        least = max(min(fluent[0], slow[0]) - 300, 0.0)
        for k in range(n):
            fluent[k] = exp_negative(max(fluent[k] - least, 0.0)) / sigma[k]
        if is_mixture:
            for k in range(n):
                slow[k] = exp_negative(max(slow[k] - least, 0.0)) / (sigma[k] + gap[k])
            for k in range(n):
                eta = theta[k] + v[k]
                e = exp_negative(abs(eta))
                out[k] = (1.0 if eta > 0 else e) / (1 + e)
        else:
            for k in range(n):
                out[k] = 0.0
        total, disfluent = 0.0, 0.0
        for k in range(n):
            part = out[k] * slow[k]
            density = (1 - out[k]) * fluent[k] + part
            out[k] = 1 / density
            total += density
            disfluent += part * out[k]
        summary[row, 0] = -least - value - 0.5 * math.log(2 * math.pi)  # -value makes it the density of ms
        summary[row, 1], summary[row, 2] = total / n, disfluent / n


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
