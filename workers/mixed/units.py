"""Moving numbers between the units and the columns of [Z X]."""

import numpy as np

from schemas.table import Floats
from workers.jit import YES, ZERO, kernel
from workers.mixed.fronts import gather, scatter
from workers.mixed.layout import Layout, Matrix, Workspace


@kernel
def assemble(layout: Layout, gram: Floats, work: Workspace, products: Matrix) -> None:
    """Add [Z X]'W[Z X] to `products`."""
    left, right, nodes, k = work.scratch[0], work.scratch[1], layout.node_start[layout.chain], gram.shape[1]
    for unit in range(len(gram)):
        start = ZERO + layout.front_start[nodes + unit]
        count, offset = layout.front_start[nodes + unit + 1] - start, start - layout.front_start[nodes]
        for e in range(count):
            function, value = layout.unit_basis[offset + e], layout.unit_value[offset + e]
            for i in range(left.shape[1]):
                left[e, i] = value * gram[unit, function, i] if i < k else 0.0
                right[e, i] = value if i == function else 0.0
        scatter(layout, start, count, ZERO, left, right, k, 1.0, products, work.target, YES)


@kernel
def to_columns(layout: Layout, cross: Floats, columns: int) -> Floats:
    """Return [Z X]'Wy from each unit's B'Wy."""
    nodes, total = layout.node_start[layout.chain], np.zeros(columns)
    first = layout.front_start[nodes]
    for unit in range(len(cross)):
        for entry in range(layout.front_start[nodes + unit], layout.front_start[nodes + unit + 1]):
            total[layout.column[entry]] += (
                layout.unit_value[entry - first] * cross[unit, layout.unit_basis[entry - first]]
            )
    return total


@kernel
def to_curves(layout: Layout, effects: Floats, k: int) -> Floats:
    """Return (units, k): [Z X] times `effects`, as each unit's curve in the basis."""
    nodes = layout.node_start[layout.chain]
    first, curves = layout.front_start[nodes], np.zeros((len(layout.random_count) - nodes, k))
    for unit in range(len(curves)):
        for entry in range(layout.front_start[nodes + unit], layout.front_start[nodes + unit + 1]):
            curves[unit, layout.unit_basis[entry - first]] += (
                layout.unit_value[entry - first] * effects[layout.column[entry]]
            )
    return curves


@kernel
def curve_covariances(layout: Layout, work: Workspace, k: int) -> Floats:
    """Return (units, k, k): each unit's block of Z C Z', in the basis."""
    rows, product, nodes = work.scratch[0], work.scratch[1], layout.node_start[layout.chain]
    covariances = np.zeros((len(layout.random_count) - nodes, k, k))
    for unit in range(len(covariances)):
        start, count = ZERO + layout.front_start[nodes + unit], ZERO + layout.random_count[nodes + unit]
        offset = start - layout.front_start[nodes]
        for e in range(count):
            for i in range(rows.shape[1]):
                rows[e, i] = layout.unit_value[offset + e] if i == layout.unit_basis[offset + e] else 0.0
        gather(layout, start, count, ZERO, rows, product, k, work.inverse, work.target, YES)
        for e in range(count):
            for i in range(k):
                covariances[unit, layout.unit_basis[offset + e], i] += layout.unit_value[offset + e] * product[e, i]
    return covariances
