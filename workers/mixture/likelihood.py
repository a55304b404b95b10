"""The log-likelihood and its gradient, in one pass over the rows.

It reads a flat parameter vector `p` through indices (see `model.py`). With y the log interval:

    y ~ (1 - q) Normal(mu, sigma) + q Normal(mu + delta, sigma + gap),  mu = beta + u + w,  logit q = theta + v

Rows that differ only in their item form a *lane*, of at most DEPTH rows. A *tile* holds up to LANES
lanes with one sigma and one delta, longest first, and stores their first rows, then their second rows, and so on.
Everything but the item effect is then read and summed in contiguous memory, which is what lets the loops vectorise.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from schemas.table import Floats
from workers.jit import kernel, subroutine
from workers.mixture.exponential import exp_negative

Indices = NDArray[np.uint32]

LANES = 248  # Not a power of two, at which the scratch rows would compete for the same cache sets.
DEPTH = 16
BETA, U, THETA, V, W, SIGMA, DELTA, GAP = range(8)
"""The columns of a row's indices into `p`."""

# One scratch array with fixed offsets, because the compiler cannot prove that separate arrays do not overlap.
_ROW, _MU, _ETA, _Q, _SHRINK, _D_MU, _D_ETA, _ODDS, _EXP, _SCRATCH = range(0, 10 * LANES, LANES)


class Tiles(NamedTuple):
    y: Floats
    w: Indices
    """Each row's item effect; empty without items."""
    lanes: Indices
    """(lanes, 5): beta, u, theta, v, and the number of rows."""
    tiles: Indices
    """(tiles, 3 + DEPTH): sigma, delta, gap, and the number of lanes that reach each depth."""


@subroutine
def _load_rows(s: Floats, p: Floats, y: Floats, w: Indices, row: int, n: int) -> None:
    # Unsigned indices skip the test for negative ones.
    if len(w):
        for i in range(n):
            s[_ROW + i] = y[np.uint64(row + i)] - p[w[np.uint64(row + i)]]
    else:
        for i in range(n):
            s[_ROW + i] = y[np.uint64(row + i)]


@subroutine
def _credit_items(s: Floats, grad: Floats, w: Indices, row: int, n: int) -> None:
    for i in range(n if len(w) else 0):
        grad[w[np.uint64(row + i)]] += s[_ROW + i]


@subroutine
def _mixture_tile(p: Floats, grad: Floats, y: Floats, w: Indices, lanes: Indices, tile: Indices, s: Floats) -> float:
    sigma, delta, sigma_prime = p[tile[0]], p[tile[1]], p[tile[0]] + p[tile[2]]
    by_fluent, by_slow, log_ratio = 1 / sigma, 1 / sigma_prime, math.log(sigma / sigma_prime)
    total = -len(y) * math.log(sigma)
    for i in range(len(lanes)):
        s[_MU + i] = p[lanes[i, BETA]] + p[lanes[i, U]]
        s[_ETA + i] = p[lanes[i, THETA]] + p[lanes[i, V]]
        total -= lanes[i, 4] * max(s[_ETA + i], 0.0)
    for i in range(len(lanes)):
        eta = s[_ETA + i]
        e = exp_negative(abs(eta))
        shrink = 1 / (1 + e)  # 1 - q = shrink * exp(-max(eta, 0))
        s[_SHRINK + i], s[_Q + i] = shrink, shrink if eta > 0 else e * shrink
        s[_ETA + i], s[_D_MU + i], s[_D_ETA + i] = eta + log_ratio, 0.0, 0.0
    row, squares_fluent, squares_slow, sum_slow, n_slow = 0, 0.0, 0.0, 0.0, 0.0
    for depth in range(DEPTH):
        n = int(tile[3 + depth])
        if n == 0:
            break
        _load_rows(s, p, y, w, row, n)
        # Three short loops beat one long one, whose chain of dependent steps the processor cannot overlap.
        for i in range(n):
            residual = s[_ROW + i] - s[_MU + i]
            fluent, slow = residual * by_fluent, (residual - delta) * by_slow
            log_odds = s[_ETA + i] + 0.5 * (fluent * fluent - slow * slow)
            total += (log_odds if log_odds > 0 else 0.0) - 0.5 * fluent * fluent
            s[_ROW + i], s[_ODDS + i] = residual, log_odds
        for i in range(n):
            s[_EXP + i] = exp_negative(abs(s[_ODDS + i]))
        product = 1.0  # Each factor lies between 1/2 and 2, so one logarithm serves them all.
        for i in range(n):
            e, fluent, slow = s[_EXP + i], s[_ROW + i] * by_fluent, (s[_ROW + i] - delta) * by_slow
            share = (1.0 if s[_ODDS + i] > 0 else e) / (1 + e)
            product *= (1 + e) * s[_SHRINK + i]
            pull_fluent, pull_slow = fluent - share * fluent, share * slow
            squares_fluent += pull_fluent * fluent
            squares_slow += pull_slow * slow
            sum_slow += pull_slow
            s[_ROW + i] = pull_fluent * by_fluent + pull_slow * by_slow
            s[_D_MU + i] += s[_ROW + i]
            s[_D_ETA + i] += share
        total += math.log(product)
        _credit_items(s, grad, w, row, n)
        row += n
    for i in range(len(lanes)):
        d_mu, d_eta = s[_D_MU + i], s[_D_ETA + i] - lanes[i, 4] * s[_Q + i]
        n_slow += s[_D_ETA + i]
        grad[lanes[i, BETA]] += d_mu
        grad[lanes[i, U]] += d_mu
        grad[lanes[i, THETA]] += d_eta
        grad[lanes[i, V]] += d_eta
    grad[tile[0]] += (squares_fluent - len(y) + n_slow) * by_fluent + (squares_slow - n_slow) * by_slow
    grad[tile[1]] += sum_slow * by_slow
    grad[tile[2]] += (squares_slow - n_slow) * by_slow
    return total


@subroutine
def _single_tile(p: Floats, grad: Floats, y: Floats, w: Indices, lanes: Indices, tile: Indices, s: Floats) -> float:
    sigma = p[tile[0]]
    precision = 1 / (sigma * sigma)
    for i in range(len(lanes)):
        s[_MU + i], s[_D_MU + i] = p[lanes[i, BETA]] + p[lanes[i, U]], 0.0
    row, squares = 0, 0.0
    for depth in range(DEPTH):
        n = int(tile[3 + depth])
        if n == 0:
            break
        _load_rows(s, p, y, w, row, n)
        for i in range(n):
            residual = s[_ROW + i] - s[_MU + i]
            s[_ROW + i] = residual * precision
            s[_D_MU + i] += s[_ROW + i]
            squares += residual * s[_ROW + i]
        _credit_items(s, grad, w, row, n)
        row += n
    for i in range(len(lanes)):
        grad[lanes[i, BETA]] += s[_D_MU + i]
        grad[lanes[i, U]] += s[_D_MU + i]
    grad[tile[0]] += (squares - len(y)) / sigma
    return -0.5 * squares - len(y) * math.log(sigma)


@kernel
def log_likelihood(p: Floats, grad: Floats, data: Tiles, is_mixture: bool) -> float:
    """Return the log-likelihood, less a constant, and add its gradient to `grad`."""
    scratch = np.empty(_SCRATCH)
    total, row, lane = 0.0, 0, 0
    for k in range(len(data.tiles)):
        tile, end = data.tiles[k], row
        for depth in range(DEPTH):
            end += int(tile[3 + depth])
        y, w, lanes = data.y[row:end], data.w[row:end], data.lanes[lane : lane + int(tile[3])]
        if is_mixture:
            total += _mixture_tile(p, grad, y, w, lanes, tile, scratch)
        else:
            total += _single_tile(p, grad, y, w, lanes, tile, scratch)
        row, lane = end, lane + len(lanes)
    return total
