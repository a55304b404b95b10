"""Choosing the sampler's coordinates. The choice changes how fast the chains mix, and never the posterior."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.special import expit

from schemas.table import Floats
from workers.mixture.density import Space
from workers.mixture.model import CELL_PARAMETERS, LOCATION_OF, SCALE_OF, Model

_START = {"sigma": 0.3, "delta": 0.7, "gap": 0.4, "sigma_u": 0.2, "sigma_w": 0.1, "tau": 0.5}
_MOST_CROSSED_LEVELS = 1500  # The factorisation is cubic in the smaller of two crossed blocks.


@dataclass(frozen=True)
class Geometry:
    model: Model
    space: Space

    @classmethod
    def plain(cls, model: Model) -> Self:
        slices, priors = model.slices, model.design.priors
        ends = [slices["beta"].stop, slices["theta"].stop, slices["tau"].stop, model.size + 1]
        blocks = [
            (slices[SCALE_OF[name]].start, slices[name].start - k, slices[name].start, len(factor.levels), name == "v")
            for k, (name, factor) in enumerate(model.design.groupings.items())
        ]
        prior_sd = np.empty(ends[2])
        for name in (*CELL_PARAMETERS, *SCALE_OF.values()):
            prior_sd[slices[name]] = getattr(priors, f"{name}_sd")
        space = Space(
            ends=np.array(ends, np.int64),
            blocks=np.array(blocks, np.int64).reshape(-1, 5),
            centring=np.full(len(blocks), 0.6),
            prior_mean=np.array([priors.beta_mean, priors.theta_mean], np.float64),
            prior_sd=prior_sd,
            mixing=np.zeros((0, model.size - len(blocks))),
        )
        return cls(model, space)

    @property
    def dimension(self) -> int:
        return int(self.space.mixing.shape[1])

    def start(self, rng: np.random.Generator) -> Floats:
        """Return a jittered point at which the components are already apart."""
        slices = self.model.slices
        z = rng.uniform(-0.3, 0.3, self.dimension)
        z[slices["u"].start :] *= 0.3
        z[slices["beta"]] = z[slices["beta"]] / 3 + np.quantile(self.model.y, 0.35)
        z[slices["theta"]] -= 0.5
        for name, value in _START.items():
            z[slices[name]] += math.log(value)
        mixing = self.space.mixing
        k = len(mixing)
        head = np.linalg.solve(np.eye(k) + mixing[:, :k].T, z[:k])
        return z - head @ mixing  # type: ignore[no-any-return]

    def tuned(self, draws: Floats) -> Self:
        """Fit the coordinates to some draws of `p`, (draws, parameters), whose blocks sum to zero."""
        centring = []
        for name in self.model.design.groupings:
            effects = self.model.values(draws, name)
            # A block's reliability: the share of its variance that the data resolve.
            centring.append(1 - effects.var(axis=0).sum() / (effects**2).mean(axis=0).sum())
        centred = replace(self, space=self.space._replace(centring=np.array(centring, np.float64)))
        return replace(centred, space=centred.space._replace(mixing=centred._mixing(draws.mean(axis=0))))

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

    def _mixing(self, p: Floats) -> Floats:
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
        solver = splu(self._information(p), permc_spec="COLAMD", diag_pivot_thresh=0)
        covariance = solver.solve(sampled)
        rows = np.zeros((self.dimension, k))
        rows[:k] = sampled.T @ covariance
        for (scale, source, target, n, _), c in zip(self.space.blocks, self.space.centring, strict=True):
            block = covariance[target : target + n]
            reflected = block[:-1] - block[:-1].sum(axis=0) / (n - math.sqrt(n)) + block[-1] / math.sqrt(n)
            rows[source : source + n - 1] = reflected / p[scale] ** (1 - c)
        root = np.linalg.cholesky(rows[:k])
        # Scaled to a unit diagonal, so that the sampler starts its own tuning from the usual sizes.
        mixing = np.linalg.solve(root, rows.T) / np.diag(root)[:, None]
        return np.ascontiguousarray(mixing - np.eye(k, self.dimension))

    def _information(self, p: Floats) -> sparse.csc_array:
        """Return the prior's precision plus the rows' outer products of scores, with positive parameters as logs."""
        model, (_, locations, scalars, _) = self.model, self.space.ends
        precision = np.ones(model.size + 1)
        precision[:scalars] = self.space.prior_sd**-2
        precision[locations:scalars] = 1 + 2 * precision[locations:scalars] * p[locations:scalars] ** 2
        for name in model.design.groupings:
            precision[model.slices[name]] = model.values(p, SCALE_OF[name]) ** -2
        rows, width = model.index.shape
        scores = sparse.csr_array(
            (_scores(model, p).ravel(), model.index.ravel(), np.arange(rows + 1) * width), (rows, model.size + 1)
        )
        return sparse.csc_array(scores.T @ scores + sparse.diags_array(precision))[:-1, :-1]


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
