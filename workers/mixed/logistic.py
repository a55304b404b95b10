"""The logistic model's Laplace deviance and its exact gradient.

At the conditional modes b the deviance is -2 log p(y | b) + b'Sigma^-1 b + log |I + Lambda'Z'WZ Lambda|. The last
part moves with the modes through W. Write s for its derivative in eta, r for the residual counts, and
t = (I - WZCZ')s. Then the derivative in beta is X'(t - 2r), and in a group's Sigma it is the sum over levels of
Z'V^-1 Z - aa' + (ca' + ac') / 2, with a = Z'r and c = Z't.
"""

import numpy as np
from scipy.special import gammaln

from schemas.table import Floats, Ints
from workers.jit import NO, YES, kernel
from workers.mixed.chart import Probe, transposed
from workers.mixed.design import Moments, Observations, at_rows, moments_of
from workers.mixed.elimination import add_outer_products, factorise, invert, solve
from workers.mixed.layout import Layout, Matrix, Workspace
from workers.mixed.merging import Merged
from workers.mixed.objective import Evaluation, Precision, Problems, Solution, Threads
from workers.mixed.system import Factorisation, System
from workers.mixed.units import assemble, curve_covariances, to_columns, to_curves

_MODE_TOLERANCE = 1e-13
_MOST_MODE_STEPS = 200


class LogisticObjective:
    def __init__(self, system: System, rows: Observations, problems: Problems) -> None:
        self.system = system
        self.problems = problems
        self.rows = rows
        self.places = np.argsort(problems.arrangements, axis=1)
        hits, misses = rows.response * rows.weights, (1 - rows.response) * rows.weights
        self.constant = -2 * float((gammaln(rows.weights + 1) - gammaln(hits + 1) - gammaln(misses + 1)).sum())
        self.merged = Merged(system)
        self.threads = Threads(self.merged.system)

        fixed, share = system.design.fixed, (hits + 0.5) / (rows.weights + 1)
        logits = rows._replace(response=np.log(share / (1 - share)), weights=rows.weights * share * (1 - share))
        gram, cross = moments_of(logits, len(fixed.values))
        self.level_products = system.level_products(gram)
        products, right = fixed.products(gram), (fixed.values * cross[:, fixed.basis]).sum(axis=0)
        active = problems.active
        pinned = products * (active[:, :, None] & active[:, None]) + ~active[:, :, None] * np.eye(fixed.count)
        self.free_start = np.linalg.solve(pinned, (right * active)[..., None])[..., 0]
        self.modes = np.array([fixed.curves(beta, system.k) for beta in self.free_start])
        """Each problem's last linear predictor, as curves: the next search for the modes starts there."""

    def evaluate(self, which: Ints, factors: Floats, free: Floats) -> Evaluation:
        batch, p, modes = which.size, free.shape[1], self.modes[which]
        system, factors = self.merged.system, self.merged.factors(factors)
        stacks = np.zeros(factors.shape), np.zeros(factors.shape)
        out = Evaluation(np.empty(batch), *stacks, np.zeros((batch, p)), np.zeros((batch, p, p)))
        inputs = (system.layout, self.rows, self.places, self.problems, which, factors, free)
        self.threads.share(
            batch, lambda work, first, step: _evaluate(*inputs, modes, system.matrix(), work, first, step, out)
        )
        found = np.isfinite(out.deviance)
        self.modes[which[found]] = modes[found]
        return out._replace(
            deviance=out.deviance + self.constant,
            slope=self.merged.by_group(out.slope + out.information),
            information=self.merged.by_group(out.information),
        )

    def solution(self, problem: int, factors: Floats, free: Floats) -> Solution:
        self.evaluate(np.array([problem]), factors[None], free[None])
        curves, unit = self.modes[problem], self.places[self.problems.sample[problem]][self.rows.unit]
        gram, residual, _, _ = _weigh(self.rows, unit, curves)
        cross = residual + np.matvec(gram, curves)
        equations = Factorisation.at(self.system, gram, factors, self.problems.active[problem])
        fixed_part = self.system.design.fixed.curves(free, self.system.k)
        effects, _ = equations.solve(cross - np.matvec(gram, fixed_part), with_fixed=False)
        return Solution(free, 1.0, effects, Moments(gram, cross), equations)

    def precision(self, which: Ints, factors: Floats, free: Floats) -> Precision:
        """Standard errors from the Hessian in beta and Lambda together, as glmer gives them."""
        probe, p = Probe(self, which, factors, free), free.shape[1]
        inverse = probe.inverse_hessian(self.evaluate(probe.which, probe.factors, probe.free))[:, -p:, -p:]
        covariance = 2 * probe.chart.free_turn @ inverse @ transposed(probe.chart.free_turn)
        errors = np.sqrt(covariance.diagonal(axis1=1, axis2=2))
        return Precision(errors, np.full(free.shape, np.inf), np.zeros_like(covariance))


@kernel
def _weigh(rows: Observations, unit: Ints, curves: Floats) -> tuple[Floats, Floats, Floats, float]:
    """Return each unit's B'WB and B'r, each row's dW/d eta, and -2 log p(y | eta) without its constant."""
    k, basis = curves.shape[1], rows.basis
    gram, residual, bend = (
        np.zeros((len(curves), k, k)),
        np.zeros(curves.shape),
        at_rows(curves, unit, rows.time, basis),
    )
    deviance = 0.0
    for row in range(unit.size):
        u, t, eta, total = unit[row], rows.time[row], bend[row], rows.weights[row]
        odds = np.exp(-abs(eta))
        likelier = 1.0 / (1.0 + odds)
        mean, weight = likelier if eta > 0 else odds * likelier, total * odds * likelier * likelier
        deviance += 2.0 * total * (max(eta, 0.0) - np.log(likelier) - rows.response[row] * eta)
        bend[row] = weight * (1.0 - 2.0 * mean)
        for i in range(k):
            residual[u, i] += basis[t, i] * total * (rows.response[row] - mean)
            for j in range(k):
                gram[u, i, j] += weight * basis[t, i] * basis[t, j]
    return gram, residual, bend, deviance


@kernel
def _newton_step(
    rows: Observations, unit: Ints, gram: Floats, residual: Floats, goal: Floats, curves: Floats
) -> tuple[float, float]:
    """Move `curves` towards `goal`, which becomes the full step. Return its size, and the deviance that it adds."""
    size = gain = 0.0
    for u in range(len(curves)):
        for i in range(curves.shape[1]):
            goal[u, i] -= curves[u, i]
        for i in range(curves.shape[1]):
            gain += 2.0 * residual[u, i] * goal[u, i]
            for j in range(curves.shape[1]):
                size += goal[u, i] * gram[u, i, j] * goal[u, j]
    longest = 0.0
    for change in at_rows(goal, unit, rows.time, rows.basis):
        longest = max(longest, abs(change))
    # The weights change by at most exp(longest) along the step, so this length always descends.
    length = 1.0 if longest < 1.5 else np.log(1.0 + longest) / longest
    for u in range(len(curves)):
        for i in range(curves.shape[1]):
            curves[u, i] += length * goal[u, i]
    return size, size - gain


@kernel
def _determinant_slope(rows: Observations, unit: Ints, bend: Floats, covariances: Floats) -> Floats:
    """Return each unit's B's."""
    k, basis = rows.basis.shape[1], rows.basis
    slope = np.zeros((len(covariances), k))
    for row in range(unit.size):
        u, t, leverage = unit[row], rows.time[row], 0.0
        for i in range(k):
            for j in range(k):
                leverage += basis[t, i] * covariances[u, i, j] * basis[t, j]
        for i in range(k):
            slope[u, i] += basis[t, i] * leverage * bend[row]
    return slope


@kernel
def _evaluate(
    layout: Layout,
    rows: Observations,
    places: Ints,
    problems: Problems,
    which: Ints,
    factors: Floats,
    free: Floats,
    modes: Floats,
    products: Matrix,
    work: Workspace,
    first: int,
    step: int,
    out: Evaluation,
) -> None:
    k, p, random = modes.shape[2], free.shape[1], layout.column_start[-1]
    crossed, unit = len(work.root) - p, np.empty(rows.unit.size, dtype=np.int64)
    for b in range(first, which.size, step):
        curves, active, effects = modes[b], problems.active[which[b]], np.zeros(random + p)
        for row in range(unit.size):
            unit[row] = places[problems.sample[which[b]], rows.unit[row]]
        for j in range(p):
            effects[random + j] = free[b, j]
        offset = to_curves(layout, effects, k)
        for _ in range(_MOST_MODE_STEPS):
            gram, residual, bend, deviance = _weigh(rows, unit, curves)
            cross = np.empty(curves.shape)
            for u in range(len(curves)):
                for i in range(k):
                    cross[u, i] = residual[u, i]
                    for j in range(k):
                        cross[u, i] += gram[u, i, j] * (curves[u, j] - offset[u, j])
            products.panels.fill(0.0)
            products.tail.fill(0.0)
            assemble(layout, gram, work, products)
            deviance += factorise(layout, products, factors[b], active, work)
            score = to_columns(layout, cross, random + p)
            solve(layout, work, factors[b], NO, score, effects)
            for j in range(p):
                effects[random + j] = free[b, j]
            last_step = to_curves(layout, effects, k)
            size, added = _newton_step(rows, unit, gram, residual, last_step, curves)
            if not size > _MODE_TOLERANCE:
                break
        invert(layout, work, factors[b], NO, YES, out.information[b])
        slope = _determinant_slope(rows, unit, bend, curve_covariances(layout, work, k))
        for j in range(random):
            deviance += effects[j] * score[j]
        for u in range(len(curves)):
            for i in range(k):
                deviance += slope[u, i] * last_step[u, i]
        out.deviance[b] = deviance + added if size <= _MODE_TOLERANCE else np.nan
        drift = to_columns(layout, slope, random + p)
        solve(layout, work, factors[b], NO, drift, effects)
        add_outer_products(layout, score, score, -1.0, out.slope[b])
        add_outer_products(layout, drift, score, 0.5, out.slope[b])
        add_outer_products(layout, score, drift, 0.5, out.slope[b])
        for i in range(p):
            out.free_slope[b, i] = drift[random + i] - 2.0 * score[random + i] if active[i] else 0.0
            for j in range(i + 1):
                out.free_root[b, i, j] = work.root[crossed + i, crossed + j]
