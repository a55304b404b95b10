"""Choosing the sampler's coordinates. The choice changes how fast the chains mix, and never the posterior."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.special import expit

from schemas.table import Floats
from workers.mixture.density import Space
from workers.mixture.likelihood import log_likelihood
from workers.mixture.model import CELL_PARAMETERS, LOCATION_OF, SCALE_OF, Model

_START = {"sigma": 0.3, "delta": 0.7, "gap": 0.4, "sigma_u": 0.2, "sigma_w": 0.1, "tau": 0.5}
_ROW_PRECISION = {"u": 5.0, "w": 5.0, "v": 0.1}  # What an interval typically tells of each, until the pilot knows.
_MOST_CROSSED_LEVELS = 1500  # The factorisation is cubic in the smaller of two crossed blocks.


@dataclass(frozen=True)
class Geometry:
    model: Model
    space: Space

    @classmethod
    def plain(cls, model: Model) -> Self:
        slices, priors = model.slices, model.design.priors
        ends = [slices["beta"].stop, slices["theta"].stop, slices["tau"].stop, model.size + 1]
        dimension = model.size - len(model.design.groupings)
        blocks, precision = [], np.zeros(dimension)
        for k, (name, factor) in enumerate(model.design.groupings.items()):
            counts, start = np.bincount(factor.codes), slices[name].start
            # The pivot is spread over all free values, so it had best be as well measured as most levels are.
            pivot = int(np.argsort(counts, kind="stable")[len(counts) // 2])
            blocks.append((slices[SCALE_OF[name]].start, start - k, start, len(counts), name == "v", pivot))
            precision[start - k :][: len(counts) - 1] = _ROW_PRECISION[name] * _without(counts, pivot)
        prior_sd = np.empty(ends[2])
        for name in (*CELL_PARAMETERS, *SCALE_OF.values()):
            prior_sd[slices[name]] = getattr(priors, f"{name}_sd")
        space = Space(
            ends=np.array(ends, np.int64),
            blocks=np.array(blocks, np.int64).reshape(-1, 6),
            precision=precision,
            linear=np.zeros(dimension),
            prior_mean=np.array([priors.beta_mean, priors.theta_mean], np.float64),
            prior_sd=prior_sd,
            mixing=np.zeros((0, dimension)),
        )
        return cls(model, space)

    @property
    def dimension(self) -> int:
        return int(self.space.mixing.shape[1])

    def start(self, rng: np.random.Generator) -> Floats:
        """Return a jittered point at which the components are already apart."""
        slices = self.model.slices
        z = rng.uniform(-0.3, 0.3, self.dimension)
        z[slices["u"].start :] *= 5
        z[slices["beta"]] = z[slices["beta"]] / 3 + np.quantile(self.model.y, 0.35)
        z[slices["theta"]] -= 0.5
        for name, value in _START.items():
            z[slices[name]] += math.log(value)
        mixing = self.space.mixing
        k = len(mixing)
        head = np.linalg.solve(np.eye(k) + mixing[:, :k].T, z[:k])
        return z - head @ mixing

    def tuned(self, draws: Floats) -> Self:
        """Fit the coordinates to some draws of `p`, (draws, parameters), whose blocks sum to zero."""
        model, gradient, typical = self.model, np.zeros(self.model.size + 1), draws.mean(axis=0)
        some = draws[:: math.ceil(len(draws) / 100)]
        for p in some:
            log_likelihood(p, gradient, model.tiles, model.design.is_mixture)
        information = _information(model, typical)
        diagonal, pull, centre = information.diagonal(), gradient / len(some), some.mean(axis=0)
        precision, linear = np.zeros((2, self.dimension))
        for _, source, target, n, _, pivot in self.space.blocks:
            free, levels = slice(source, source + n - 1), slice(target, target + n)
            precision[free] = _without(diagonal[levels], pivot)
            linear[free] = _reflected(pull[levels], pivot) + precision[free] * _reflected(centre[levels], pivot)
        centred = replace(self, space=self.space._replace(precision=precision, linear=linear))
        return replace(centred, space=centred.space._replace(mixing=centred._mixing(typical, information)))

    def restore_means(self, draws: Floats, rng: np.random.Generator) -> None:
        """Draw each block's mean given the rest, and move it from beta or theta into the block, in place."""
        model, priors = self.model, self.model.design.priors
        variances = {
            name: model.values(draws, SCALE_OF[name]) ** 2 / len(factor.levels)
            for name, factor in model.design.groupings.items()
        }
        while variances:
            name, own = variances.popitem()
            location = LOCATION_OF[name]
            cells = model.values(draws, location)
            noise = getattr(priors, f"{location}_sd") ** 2 / cells.shape[-1]
            noise += sum(variance for other, variance in variances.items() if LOCATION_OF[other] == location)
            excess = cells.mean(axis=-1, keepdims=True) - getattr(priors, f"{location}_mean")
            mean = rng.normal(excess * own / (own + noise), np.sqrt(own * noise / (own + noise)))
            cells -= mean
            model.values(draws, name)[...] += mean

    def _mixing(self, p: Floats, information: sparse.csc_array) -> Floats:
        """Make the cell parameters independent of each other and of the blocks, in a normal approximation at `p`.

        The cells' coordinates get a square root of their covariance, and carry the blocks along by regression. This
        costs cells x parameters per gradient, where a dense mass matrix would cost the square of the parameters.
        """
        model, groupings = self.model, self.model.design.groupings
        k = model.slices["gap"].stop
        crossed = min(len(groupings[name].levels) if name in groupings else 0 for name in "uw")
        if k * self.dimension > min(100_000 + 30 * len(model.y), 20_000_000) or crossed > _MOST_CROSSED_LEVELS:
            return np.zeros((0, self.dimension))
        sampled = np.eye(model.size, k)  # As sums of parameters: beta and theta include the blocks' means.
        for name, factor in groupings.items():
            sampled[model.slices[name], model.slices[LOCATION_OF[name]]] = 1 / len(factor.levels)
        solver = splu(
            information + sparse.diags_array(self._prior_precision(p), format="csc"),
            permc_spec="COLAMD",
            diag_pivot_thresh=0,
        )
        covariance = solver.solve(sampled)
        rows = np.zeros((self.dimension, k))
        rows[:k] = sampled.T @ covariance
        for scale, source, target, n, _, pivot in self.space.blocks:
            free = slice(source, source + n - 1)
            sd = (p[scale] ** -2 + self.space.precision[free]) ** -0.5
            rows[free] = _reflected(covariance[target : target + n], pivot) / sd[:, None]
        root = np.linalg.cholesky(rows[:k])
        # Scaled to a unit diagonal, so that the sampler starts its own tuning from the usual sizes.
        mixing = np.linalg.solve(root, rows.T) / np.diag(root)[:, None]
        return np.ascontiguousarray(mixing - np.eye(k, self.dimension))

    def _prior_precision(self, p: Floats) -> Floats:
        model, (_, locations, scalars, _) = self.model, self.space.ends
        precision = np.ones(model.size)
        precision[:scalars] = self.space.prior_sd**-2
        precision[locations:scalars] = 1 + 2 * precision[locations:scalars] * p[locations:scalars] ** 2
        for name in model.design.groupings:
            precision[model.slices[name]] = model.values(p, SCALE_OF[name]) ** -2
        return precision


def _without(levels: NDArray[Any], pivot: int) -> NDArray[Any]:
    """Order a block's levels as its free values are: the last takes the pivot's place."""
    free = levels.copy()
    free[pivot] = levels[-1]
    return free[:-1]


def _reflected(levels: Floats, pivot: int) -> Floats:
    """Return the free values behind a block's zero-sum part."""
    n, free = len(levels), _without(levels, pivot)
    return free - free.sum(axis=0) / (n - math.sqrt(n)) + levels[pivot] / math.sqrt(n)  # type: ignore[no-any-return]


def _information(model: Model, p: Floats) -> sparse.csc_array:
    """Estimate the likelihood's curvature by the rows' outer products of scores, with positive parameters as logs."""
    rows, width = model.index.shape
    scores = sparse.csr_array(
        (_scores(model, p).ravel(), model.index.ravel(), np.arange(rows + 1) * width), (rows, model.size + 1)
    )
    return sparse.csc_array(scores.T @ scores)[:-1, :-1]


def _scores(model: Model, p: Floats) -> Floats:
    """Return the gradient of each row's log-likelihood, in the columns of `model.index`."""
    beta, u, theta, v, w, sigma, delta, gap = p[model.index].T
    residual, sigma_prime = model.y - beta - u - w, sigma + gap
    fluent, slow = residual / sigma, (residual - delta) / sigma_prime
    share = expit(theta + v + (fluent**2 - slow**2) / 2 + np.log(sigma / sigma_prime))
    d_mu, d_eta = (1 - share) * fluent / sigma + share * slow / sigma_prime, share - expit(theta + v)
    d_spread = share * (slow**2 - 1) / sigma_prime
    d_sigma = (1 - share) * (fluent**2 - 1) + d_spread * sigma
    return np.column_stack(
        [d_mu, d_mu, d_eta, d_eta, d_mu, d_sigma, share * slow / sigma_prime * delta, d_spread * gap]
    )
