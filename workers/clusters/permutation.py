"""The statistic in each bin, and the distribution of its largest cluster when the effect is absent.

N participants in G groups have Q contrast scores in each of T bins. With group means m (G, Q), their squared standard
errors v (G), summed over Q, and the projection H (G, G) onto the effect, the statistic is

    F = trace(m' H m) / sum(diag(H) v)

That is the classical F in a balanced design, and the square of Welch's t for two groups. Giving each group its own
variance keeps the test near its level when a small group varies more than a large one.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from schemas.table import Floats, Ints

_BATCH_VALUES = 2**17  # keeps a batch in the processor's cache
_LEAST_VARIANCE = 1e-9  # relative to the mean square, so that identical scores give a large, finite statistic
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Hypothesis:
    scores: Floats
    """(N, Q, T), NaN where a participant lacks a bin."""
    group: Ints
    contrasts: Floats
    """Orthonormal rows over the groups, so that H = contrasts' contrasts."""
    compares_groups: bool

    @property
    def df(self) -> int:
        return int(self.scores.shape[1] * self.contrasts.shape[0])


@dataclass(frozen=True)
class Tested:
    statistic: Floats
    """t where the effect has one degree of freedom, otherwise F; NaN where a bin cannot be tested."""
    threshold: Floats
    estimate: Floats
    """Of the first contrast."""
    n: Ints
    null: Floats
    """The largest cluster's mass in each arrangement, starting with the observed one."""
    exhaustive: bool


def permute(
    hypothesis: Hypothesis, threshold_p: float, permutations: int, seed: int, report: Callable[[float], None]
) -> Tested:
    contrasts, (people, width, _) = hypothesis.contrasts, hypothesis.scores.shape
    present = ~np.isnan(hypothesis.scores[:, 0])
    member = _membership(hypothesis.group[None], contrasts.shape[1])
    scores = _without_other_effects(hypothesis, member[0], present * 1.0)
    squares = np.square(scores).sum(axis=1)
    floor = _LEAST_VARIANCE * squares.mean(axis=0) / people + np.finfo(np.float64).tiny
    threshold = _thresholds(hypothesis, present.sum(axis=0), threshold_p)

    def statistic(weights: Floats, members: Floats) -> Floats:
        counts = _sums(members if not present.all() else member, present * 1.0)
        return _statistic(_sums(weights, scores), _sums(members, squares), counts, contrasts, floor)

    observed = statistic(member, member)
    null = [largest_mass(observed, threshold)]
    exhaustive = not hypothesis.compares_groups and 2 ** (people - 1) <= permutations
    count = 2 ** (people - 1) - 1 if exhaustive else permutations
    batch = max(64, _BATCH_VALUES // (contrasts.shape[1] * max(people, width * threshold.size)))
    for start, weights, members in _arrangements(hypothesis, member, count, batch, None if exhaustive else seed):
        null.append(largest_mass(statistic(weights, members), threshold))
        report(start / count)
    counts = _sums(member, present * 1.0)[0]
    estimate = contrasts[0] @ (_sums(member, scores)[0, :, 0] / counts.clip(1))
    untestable = np.where(counts.min(axis=0) < 2, np.nan, 0)
    n = present.sum(axis=0)
    return Tested(observed[0] + untestable, threshold, estimate + untestable, n, np.concatenate(null), exhaustive)


def _membership(groups: Ints, count: int) -> Floats:
    """(B, N) group numbers become (B, G, N) indicators."""
    return (groups[:, None] == np.arange(count)[:, None]).astype(np.float64)  # type: ignore[no-any-return]


def _sums(weights: Floats, values: Floats) -> Floats:
    """(B, G, N) by (N, ...) gives (B, G, ...), as one matrix product."""
    product = weights.reshape(-1, len(values)) @ values.reshape(len(values), -1)
    return product.reshape(*weights.shape[:2], *values.shape[1:])


def _without_other_effects(hypothesis: Hypothesis, member: Floats, present: Floats) -> Floats:
    """Remove the part of the group means that other effects account for (Freedman-Lane), and put 0 in the gaps."""
    scores = np.nan_to_num(hypothesis.scores)
    counts = (member @ present)[:, None]
    means = _sums(member[None], scores)[0] / counts.clip(1)
    means = np.where(counts > 0, means, means.sum(axis=0) / (counts > 0).sum(axis=0).clip(1))
    others = means - np.tensordot(hypothesis.contrasts.T @ hypothesis.contrasts, means, 1)
    return denoised((scores - others[hypothesis.group]) * present[:, None], scores)


def denoised(differences: Floats, source: Floats) -> Floats:
    """Zero what is only rounding error, which a scale-free statistic would take for an effect. Bins are last."""
    scale = np.abs(np.nan_to_num(source)).max(axis=(0, 1))
    return np.where(np.abs(differences) < _ROUNDING * scale, 0.0, differences)


def _thresholds(hypothesis: Hypothesis, n: Ints, threshold_p: float) -> Floats:
    """These depend on no arrangement, so the test is valid whether or not the scores are normal."""
    error_df = hypothesis.scores.shape[1] * (n - hypothesis.contrasts.shape[1])
    critical: Floats = special.fdtri(hypothesis.df, np.where(error_df > 0, error_df, np.nan), 1 - threshold_p)
    return np.sqrt(critical) if hypothesis.df == 1 else critical


def _arrangements(
    hypothesis: Hypothesis, member: Floats, count: int, batch: int, seed: int | None
) -> Iterator[tuple[int, Floats, Floats]]:
    """Yield batches of signed and unsigned (B, G, N) weights. Without a seed, go through every sign pattern."""
    rng, people = np.random.default_rng(seed or 0), hypothesis.group.size
    for start in range(0, count, batch):
        size = min(batch, count - start)
        if hypothesis.compares_groups:
            members = _membership(rng.permuted(np.tile(hypothesis.group, (size, 1)), axis=1), member.shape[1])
            yield start, members, members
        else:
            patterns = np.arange(start + 1, start + size + 1)[:, None]
            flips = (patterns >> np.arange(people)) & 1 if seed is None else rng.random((size, people)) < 0.5
            yield start, member * (1.0 - 2.0 * flips)[:, None], member


def _statistic(sums: Floats, squares: Floats, counts: Floats, contrasts: Floats, floor: Floats) -> Floats:
    """Return (B, T) from (B, G, Q, T) sums. `squares` and `counts` are (B or 1, G, T). Untestable bins give 0."""
    sizes = counts.clip(2)
    means = sums / sizes[:, :, None]
    errors = (squares / sizes - np.einsum("bgqt,bgqt->bgt", means, means)) / (sizes - 1)
    variance = np.maximum(np.einsum("g,bgt->bt", np.square(contrasts).sum(axis=0), errors), floor)
    effect = (contrasts @ means.reshape(*means.shape[:2], -1)).reshape(len(means), -1, means.shape[-1])
    ratio = (
        effect[:, 0] / np.sqrt(variance)
        if effect.shape[1] == 1
        else np.einsum("bkt,bkt->bt", effect, effect) / variance
    )
    return ratio * (counts.min(axis=1) >= 2)  # type: ignore[no-any-return]


def largest_mass(statistic: Floats, threshold: Floats) -> Floats:
    """Return, for each row, the largest absolute sum over a run of bins past the threshold in one direction."""
    size = np.abs(statistic)
    past = size > threshold
    opens = past.copy()
    opens[:, 1:] &= ~past[:, :-1] | ((statistic[:, 1:] > 0) != (statistic[:, :-1] > 0))
    places = np.flatnonzero(past)
    firsts = np.flatnonzero(opens.ravel()[places])
    largest = np.zeros(len(statistic))
    np.maximum.at(largest, places[firsts] // statistic.shape[1], np.add.reduceat(size.ravel()[places], firsts))
    return largest
