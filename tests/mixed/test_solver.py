"""The block elimination against the dense textbook formulas, on random nested and crossed designs."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.linalg import block_diag
from scipy.special import expit

from workers.mixed import merging
from workers.mixed.design import Columns, Design, Group, Observations
from workers.mixed.linear import LinearObjective
from workers.mixed.logistic import LogisticObjective
from workers.mixed.objective import Problems
from workers.mixed.optimise import optimise
from workers.mixed.system import System

SEEDS = range(12)


class Case:
    def __init__(self, seed, logistic=False):
        rng = np.random.default_rng(seed)
        k, people, items = int(rng.integers(2, 7)), int(rng.integers(5, 9)), (3, 12)[seed % 3 == 0]
        people += 6 * (items > 3)
        person, item, cell = np.indices((people, items, 2)).reshape(3, -1)[:, rng.random(people * items * 2) < 0.8]
        units = person.size
        partitions = [person, person * 2 + cell, item, item * 2 + cell, np.arange(units)]
        chosen = [0, 1, 2] if items > 3 else rng.permutation(5)[: rng.integers(1, 6)]
        groups = [self.group(rng, partitions[i], k, q=3 if items > 3 else int(rng.integers(1, k + 1))) for i in chosen]
        values = np.column_stack([np.ones((units, k)), cell, cell * rng.normal(size=units)])
        self.design = Design(Columns(np.array([*range(k), 0, 1]), values), tuple(groups))
        unit, time = np.nonzero(rng.random((units, 8 if items == 3 else 3)) < 0.85)
        unit, time = np.append(unit, np.arange(units)), np.append(time, rng.integers(0, 8, units))
        basis = np.column_stack([np.ones(8), rng.normal(size=(8, k - 1))])
        signal = 3 + rng.normal(size=people)[person[unit]] + rng.normal(size=unit.size)
        weights = rng.integers(1, 9, unit.size).astype(float)
        response = rng.binomial(weights.astype(int), expit(signal - 3)) / weights if logistic else signal
        self.rows = Observations(unit, time, basis, response, weights)
        self.system = System(self.design, k)
        self.active = np.arange(k + 2) != (k if seed % 2 else -1)
        self.factors = np.zeros((len(groups), self.system.width, self.system.width))
        for factor, group in zip(self.factors, groups, strict=True):
            for run in group.blocks:
                size = run.stop - run.start
                factor[run, run] = rng.normal(0, 0.4, (size, size)) * (rng.random(size) < 0.8)
        self.beta = rng.normal(0, 0.2, k + 2) * self.active
        self.x = self.dense(self.design.fixed)[:, self.active]
        self.z = np.hstack([self.dense_random(group) for group in groups])
        self.rng = rng

    @staticmethod
    def group(rng, level, k, q):
        values = np.where(rng.random(q) < 0.7, 1, rng.normal(size=(level.size, q)))
        values[:, k:] = rng.normal(size=values[:, k:].shape)
        cut = int(rng.integers(0, q))
        blocks = (slice(0, cut), slice(cut, q)) if cut else (slice(0, q),)
        return Group(np.unique(level, return_inverse=True)[1], Columns(np.arange(q) % k, values), blocks)

    def dense(self, columns):
        return columns.values[self.rows.unit] * self.rows.basis[self.rows.time][:, columns.basis]

    def dense_random(self, group):
        indicators = np.eye(group.levels)[group.level[self.rows.unit]]
        return (indicators[:, :, None] * self.dense(group.columns)[:, None]).reshape(len(indicators), -1)

    def dense_factor(self, factors):
        groups = zip(factors, self.design.groups, strict=True)
        return block_diag(*(np.kron(np.eye(g.levels), f[: g.columns.count, : g.columns.count]) for f, g in groups))

    def objective(self, family, reml=False, copies=1):
        arrangement = np.arange(len(self.design.fixed.values))[None]
        problems = Problems(
            arrangement, np.zeros(copies, int), np.tile(self.active, (copies, 1)), np.full(copies, reml)
        )
        return family(self.system, self.rows, problems)

    def by_group(self, vector):
        return np.concatenate([self.system.of_group(vector, g).ravel() for g in range(len(self.factors))])

    def linear_deviance(self, factors, reml):
        scaled, y = self.z @ self.dense_factor(factors), self.rows.response
        covariance = scaled @ scaled.T + np.diag(1 / self.rows.weights)
        weighted = np.linalg.solve(covariance, self.x)
        residual = y - self.x @ np.linalg.solve(self.x.T @ weighted, weighted.T @ y)
        n = y.size - reml * self.x.shape[1]
        scale = residual @ np.linalg.solve(covariance, residual) / n
        penalty = np.linalg.slogdet(covariance)[1] + reml * np.linalg.slogdet(self.x.T @ weighted)[1]
        return penalty + n * (1 + np.log(2 * np.pi * scale))

    def laplace_deviance(self, factors, beta):
        scaled, totals, share = self.z @ self.dense_factor(factors), self.rows.weights, self.rows.response
        offset = self.x @ beta[self.active]

        def hessian(u):
            mean = expit(offset + scaled @ u)
            return scaled.T * (totals * mean * (1 - mean)) @ scaled + np.eye(u.size)

        def gradient(u):
            return u - scaled.T @ (totals * (share - expit(offset + scaled @ u)))

        u = optimize.root(gradient, np.zeros(scaled.shape[1]), jac=hessian, tol=1e-13).x
        likelihood = stats.binom.logpmf(np.round(share * totals), totals, expit(offset + scaled @ u)).sum()
        return -2 * likelihood + u @ u + np.linalg.slogdet(hessian(u))[1]

    def direction(self):
        direction = np.zeros_like(self.factors)
        for part, group in zip(direction, self.design.groups, strict=True):
            for run in group.blocks:
                part[run, run] = self.rng.normal(size=part[run, run].shape)
        return direction


def slope_along(function):
    return (function(1e-5) - function(-1e-5)) / 2e-5


def test_the_cases_reach_every_path():
    layouts = [Case(seed).system.layout for seed in SEEDS]
    assert any(layout.wide < layout.chain for layout in layouts)
    assert any(layout.chain == len(layout.sizes) for layout in layouts)
    assert any(layout.chain == 3 for layout in layouts)
    assert any(layout.sizes.max() > 4 for layout in layouts)


@pytest.mark.parametrize("reml", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_linear_deviance_and_gradient(seed, reml):
    case = Case(seed)
    found = case.objective(LinearObjective, reml).evaluate(np.array([0]), case.factors[None], np.empty((1, 0)))
    assert found.deviance[0] == pytest.approx(case.linear_deviance(case.factors, reml), abs=1e-7)
    direction = case.direction()
    wanted = slope_along(lambda step: case.linear_deviance(case.factors + step * direction, reml))
    assert (2 * found.slope[0] @ case.factors * direction).sum() == pytest.approx(wanted, rel=1e-5, abs=1e-4)


@pytest.mark.parametrize("seed", SEEDS)
def test_conditional_modes_and_variances(seed):
    case = Case(seed)
    solution = case.objective(LinearObjective).solution(0, case.factors, np.empty(0))
    factor = case.dense_factor(case.factors)
    scaled = case.z @ factor
    covariance = factor @ np.linalg.solve(scaled.T * case.rows.weights @ scaled + np.eye(len(factor)), factor.T)
    residual = case.rows.weights * (case.rows.response - case.x @ solution.beta[case.active])
    modes = covariance @ case.z.T @ residual
    assert case.by_group(solution.effects) == pytest.approx(modes, abs=1e-8)
    assert case.by_group(solution.equations.conditional_variances()) == pytest.approx(np.diag(covariance), abs=1e-9)
    assert case.x.T @ (residual - case.rows.weights * (case.z @ modes)) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("seed", SEEDS[:6])
def test_laplace_deviance_and_gradient(seed):
    case = Case(seed, logistic=True)
    found = case.objective(LogisticObjective).evaluate(np.array([0]), case.factors[None], case.beta[None])
    assert found.deviance[0] == pytest.approx(case.laplace_deviance(case.factors, case.beta), abs=1e-7)
    direction, shift = case.direction(), case.rng.normal(size=case.beta.size) * case.active
    wanted = slope_along(lambda step: case.laplace_deviance(case.factors + step * direction, case.beta + step * shift))
    slope = (2 * found.slope[0] @ case.factors * direction).sum() + found.free_slope[0] @ shift
    assert slope == pytest.approx(wanted, rel=1e-5, abs=1e-3)


@pytest.mark.parametrize("family", [LinearObjective, LogisticObjective])
@pytest.mark.parametrize("seed", SEEDS[:6])
def test_no_other_start_finds_a_better_optimum(seed, family):
    case = Case(seed, logistic=family is LogisticObjective)
    best = optimise(case.objective(family))
    starts = np.array([np.zeros_like(case.factors), 0.05 * case.direction(), 3 * case.direction()])
    others = optimise(case.objective(family, copies=3), starts)
    assert best.converged.all()
    assert others.converged.all()
    assert best.deviance[0] < others.deviance.min() + 1e-5


@pytest.mark.parametrize("family", [LinearObjective, LogisticObjective])
def test_merging_items_with_their_cells_changes_nothing(family, monkeypatch):
    case = Case(3, logistic=family is LogisticObjective)
    people, cells, items = case.design.groups
    item_cells = np.unique(items.level * 2 + case.design.fixed.values[:, -2], return_inverse=True)[1]
    groups = (items, people, Group(item_cells, items.columns, items.blocks), replace(people, level=cells.level))
    case.system = System(Design(case.design.fixed, groups), case.system.k)
    factors, found = case.factors[None, [2, 0, 2, 0]] * np.array([1, 1, 0.6, 0.3])[:, None, None], []
    for smallest in (10**9, 0):
        monkeypatch.setattr(merging, "_SMALLEST_TAIL", smallest)
        objective = case.objective(family)
        assert (objective.merged.pair is None) == bool(smallest)
        found.append(objective.evaluate(np.array([0]), factors, objective.free_start))
    for plain, merged in zip(*found, strict=True):
        assert merged == pytest.approx(plain, rel=1e-6, abs=1e-6)


def test_threads_do_not_change_the_numbers(monkeypatch):
    case, found = Case(0), []
    for threads in "13":
        monkeypatch.setenv("TIMECOURSE_JOB_THREADS", threads)
        found.append(optimise(case.objective(LinearObjective, copies=40)).factors)
    assert np.array_equal(*found)
