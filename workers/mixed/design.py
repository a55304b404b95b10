"""A model's matrices in compact form.

Rows that differ only in time form a *unit*, usually one curve. Every column of X and Z is a value for the unit
times one of k functions of time, the *basis*. So k x k cross-products per unit hold all that a linear model needs
from the rows, and no matrix with one line per row is ever formed.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from schemas.table import Floats, Ints
from workers.jit import kernel


@dataclass(frozen=True)
class Columns:
    basis: Ints
    """(columns,) the function of time in each column."""
    values: Floats
    """(units, columns)"""

    @property
    def count(self) -> int:
        return self.basis.size

    def curves(self, coefficients: Floats, k: int) -> Floats:
        """Return (units, k): the columns times `coefficients` (one set, or one per unit), in the basis."""
        spread = np.eye(k)[self.basis]
        if coefficients.ndim == 1:
            return self.values @ (coefficients[:, None] * spread)
        return (self.values * coefficients) @ spread

    def products(self, gram: Floats) -> Floats:
        """Return the columns' weighted cross-products, from each unit's `gram`."""
        products = np.empty((self.count, self.count))
        for function in np.unique(self.basis):
            chosen = self.basis == function
            products[chosen] = self.values[:, chosen].T @ (self.values * gram[:, function, self.basis])
        return products


@dataclass(frozen=True)
class Group:
    """A grouping factor with its random effects."""

    level: Ints
    """(units,) from 0, with none unused."""
    columns: Columns
    blocks: tuple[slice, ...]
    """Runs of columns that are correlated among themselves and with no others."""

    @property
    def levels(self) -> int:
        return int(self.level.max()) + 1


@dataclass(frozen=True)
class Design:
    fixed: Columns
    groups: tuple[Group, ...]


class Observations(NamedTuple):
    unit: Ints
    """(rows,)"""
    time: Ints
    """(rows,) indexes `basis`."""
    basis: Floats
    """(times, k); the first function is the constant 1."""
    response: Floats
    """(rows,) a proportion, for a logistic model."""
    weights: Floats
    """(rows,) precisions, or the totals behind the proportions."""


class Moments(NamedTuple):
    gram: Floats
    """(units, k, k) B'WB, with B the basis at the unit's rows."""
    cross: Floats
    """(units, k) B'Wy."""


def sum_by(codes: Ints, values: Floats) -> Floats:
    """Add up the leading axis of `values` within each code."""
    width = values[0].size
    places = (codes[:, None] * width + np.arange(width)).ravel()
    return np.bincount(places, values.ravel()).astype(float, copy=False).reshape(-1, *values.shape[1:])


def moments_of(rows: Observations, units: int) -> Moments:
    k = rows.basis.shape[1]
    moments = Moments(np.zeros((units, k, k)), np.zeros((units, k)))
    _accumulate(rows.unit, rows.time, rows.basis, rows.weights, rows.weights * rows.response, *moments)
    return moments


@kernel
def _accumulate(
    unit: Ints, time: Ints, basis: Floats, weights: Floats, weighted: Floats, gram: Floats, cross: Floats
) -> None:
    for row in range(unit.size):
        u, t = unit[row], time[row]
        for i in range(basis.shape[1]):
            cross[u, i] += basis[t, i] * weighted[row]
            scaled = basis[t, i] * weights[row]
            for j in range(basis.shape[1]):
                gram[u, i, j] += scaled * basis[t, j]


@kernel
def at_rows(curves: Floats, unit: Ints, time: Ints, basis: Floats) -> Floats:
    """Evaluate each unit's curve, given in the basis, at the rows."""
    values = np.empty(unit.size)
    for row in range(unit.size):
        total = 0.0
        for i in range(basis.shape[1]):
            total += curves[unit[row], i] * basis[time[row], i]
        values[row] = total
    return values
