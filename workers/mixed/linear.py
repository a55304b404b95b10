"""The linear model's profiled deviance and REML criterion (Bates et al. 2015, eq. 34 and 41)."""

from typing import NamedTuple

import numpy as np

from schemas.table import Floats, Ints
from workers.jit import NO, YES, kernel
from workers.mixed import units
from workers.mixed.chart import Probe, transposed
from workers.mixed.design import Moments, Observations, moments_of
from workers.mixed.elimination import add_outer_products, factorise, invert, solve
from workers.mixed.lapack import UPPER, dpotri
from workers.mixed.layout import Layout, Matrix, Workspace
from workers.mixed.merging import Merged
from workers.mixed.objective import Evaluation, Precision, Problems, Solution, Threads
from workers.mixed.system import Factorisation, System


class Totals(NamedTuple):
    rows: int
    squares: float
    """y'Wy."""
    log_weights: float


class LinearObjective:
    def __init__(self, system: System, rows: Observations, problems: Problems) -> None:
        self.system = system
        self.problems = problems
        # Taking out the mean keeps y'Wy less the explained part from cancelling away.
        fixed = system.design.fixed
        self.intercept = (fixed.basis == 0) & (fixed.values == 1).all(axis=0) & problems.active.all(axis=0)
        self.mean = float(rows.response.mean()) if self.intercept.any() else 0.0
        rows = rows._replace(response=rows.response - self.mean)
        squares = float(rows.response @ (rows.weights * rows.response))
        self.totals = Totals(rows.response.size, squares, float(np.log(rows.weights).sum()))
        self.moments = gram, cross = moments_of(rows, len(fixed.values))
        self.level_products = system.level_products(gram)
        self.free_start = np.zeros((problems.sample.size, 0))
        self.merged = Merged(system)
        system = self.merged.system
        self.threads = Threads(system)
        self.products = system.matrix(len(problems.arrangements))
        for source, panels, tail in zip(problems.arrangements, *self.products, strict=True):
            units.assemble(system.layout, gram[source], self.threads.workspaces[0], Matrix(panels, tail))
        self.crosses = np.array(
            [units.to_columns(system.layout, cross[s], system.columns) for s in problems.arrangements]
        )

    def evaluate(self, which: Ints, factors: Floats, free: Floats) -> Evaluation:
        return self._estimate(which, factors, with_estimates=False)[0]

    def solution(self, problem: int, factors: Floats, free: Floats) -> Solution:
        sample, active = self.problems.sample[problem], self.problems.active[problem]
        gram, cross = (part[self.problems.arrangements[sample]] for part in self.moments)
        equations = Factorisation.at(self.system, gram, factors, active)
        effects, _ = equations.solve(cross, with_fixed=True)
        freedom = self._freedom(np.array(problem))
        scale = float((self.totals.squares - (cross * equations.curves(effects)).sum()) / freedom)
        beta = effects[self.system.fixed_start :] + self.mean * self.intercept
        effects[self.system.fixed_start :] = 0
        return Solution(beta, scale, effects, Moments(gram, cross + self.mean * gram[:, 0]), equations)

    def precision(self, which: Ints, factors: Floats, free: Floats) -> Precision:
        """Satterthwaite's df, 2 v^2 / Var(v) for a coefficient's variance v (Kuznetsova et al. 2017).

        With sigma profiled out, Var(v) is 2 g'H^-1 g, for v's gradient g and the deviance's Hessian H, plus the
        2 v^2 / n that sigma brings.
        """
        probe = Probe(self, which, factors, free)
        evaluation, (beta, variances) = self._estimate(probe.which, probe.factors, with_estimates=True)
        inverse, moves = probe.inverse_hessian(evaluation), probe.differences(beta)[1]
        variances, gradients = probe.differences(variances)
        spread = (gradients * (inverse @ gradients)).sum(axis=1)
        freedom = 1 / (spread / variances**2 + 1 / self._freedom(which)[:, None])
        return Precision(np.sqrt(variances), freedom, 2 * transposed(moves) @ inverse @ moves)

    def _freedom(self, which: Ints) -> Ints:
        return np.asarray(self.totals.rows - self.problems.reml[which] * self.problems.active[which].sum(axis=-1))

    def _estimate(self, which: Ints, factors: Floats, *, with_estimates: bool) -> tuple[Evaluation, Floats]:
        batch, factors, by_group = which.size, self.merged.factors(factors), self.merged.by_group
        deviance, slope, information = np.empty(batch), np.zeros(factors.shape), np.zeros(factors.shape)
        estimates = np.empty((2, batch, self.system.design.fixed.count if with_estimates else 0))
        inputs = (self.merged.system.layout, self.products, self.crosses, self.totals, self.problems, which)
        outputs = (deviance, slope, information, estimates)
        self.threads.share(batch, lambda work, first, step: _evaluate(*inputs, factors, work, first, step, *outputs))
        no_free = np.empty((batch, 0)), np.empty((batch, 0, 0))
        return Evaluation(deviance, by_group(slope + information), by_group(information), *no_free), estimates


@kernel
def _evaluate(
    layout: Layout,
    products: Matrix,
    crosses: Floats,
    totals: Totals,
    problems: Problems,
    which: Ints,
    factors: Floats,
    work: Workspace,
    first: int,
    step: int,
    deviance: Floats,
    slope: Floats,
    information: Floats,
    estimates: Floats,
) -> None:
    columns, p = crosses.shape[1], problems.active.shape[1]
    score, effects, covariance = np.empty(columns), np.empty(columns), np.empty((p, p))
    crossed = len(work.root) - p
    for b in range(first, which.size, step):
        sample, active, reml = problems.sample[which[b]], problems.active[which[b]], problems.reml[which[b]]
        own = Matrix(products.panels[sample], products.tail[sample])
        log_determinant, freedom = factorise(layout, own, factors[b], active, work), totals.rows
        for j in range(columns):
            score[j] = crosses[sample, j]
        solve(layout, work, factors[b], YES, score, effects)
        squares = totals.squares
        for j in range(columns):
            squares -= crosses[sample, j] * effects[j]
        for j in range(p):
            if reml and active[j]:
                log_determinant += 2.0 * np.log(work.root[crossed + j, crossed + j])
                freedom -= 1
        scale = squares / freedom
        deviance[b] = log_determinant + freedom * (1.0 + np.log(2.0 * np.pi * scale)) - totals.log_weights
        invert(layout, work, factors[b], reml, NO, information[b])
        add_outer_products(layout, score, score, -1.0 / scale, slope[b])
        if estimates.shape[2]:
            for i in range(p):
                for j in range(p):
                    covariance[i, j] = work.root[crossed + i, crossed + j]
            dpotri((UPPER, p, covariance, p, 0))
            for j in range(p):
                estimates[0, b, j], estimates[1, b, j] = effects[columns - p + j], scale * covariance[j, j]
