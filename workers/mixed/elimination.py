"""Block elimination of the chain: its factorisation, solves, and the inverse on its pattern.

For one node, A is its own block of the reduced cross-products, B its block against the rest of its front, and
P = Lambda (I + Lambda'A Lambda)^-1 Lambda'. Nothing inverts Sigma, so a boundary needs no special case.
`factors` is (groups, width, width): each depth's Lambda', padded with zeros.
"""

import numpy as np

from schemas.table import Floats, Mask
from workers.jit import ONE, ZERO, kernel, subroutine
from workers.mixed.fronts import add_row, dot, gather, scatter
from workers.mixed.lapack import LEFT, PLAIN, UPPER, dsymm, dsyrk
from workers.mixed.layout import Layout, Matrix, Workspace
from workers.mixed.tail import factorise_tail, invert_tail, solve_tail


@subroutine
def _pivot(own: Floats, factor: Floats, q: int, root: Floats, half: Floats) -> float:
    """Set `half` to L^-1 Lambda', where LL' = I + Lambda'A Lambda, and return that matrix's log determinant."""
    for j in range(q):
        for i in range(q):
            half[j, i] = dot(factor, j, own, i, q)
    determinant = 1.0
    for i in range(q):
        for j in range(i + 1):
            value = dot(half, i, factor, j, q)
            for k in range(j):
                value -= root[i, k] * root[j, k]
            if j < i:
                root[i, j] = value * root[j, j]
            else:
                determinant *= 1.0 + value
                root[i, i] = 1.0 / np.sqrt(1.0 + value)  # the reciprocal, to multiply by
    for i in range(q):
        for k in range(q):
            value = factor[i, k]
            for j in range(i):
                value -= root[i, j] * half[j, k]
            half[i, k] = value * root[i, i]
    return float(np.log(determinant))


@subroutine
def _take(source: Floats, start: int, count: int, rows: Floats) -> bool:
    """Copy rows from `start`, and say whether they were there already, as in a balanced design."""
    same = True
    for e in range(count):
        for k in range(rows.shape[1]):
            same &= rows[e, k] == source[start + e, k]
            rows[e, k] = source[start + e, k]
    return same


@kernel
def factorise(layout: Layout, products: Matrix, factors: Floats, active: Mask, work: Workspace) -> float:
    """Eliminate every random effect and the `active` fixed ones. Return log |I + Lambda'Z'WZ Lambda|."""
    reduced, pivots, rows, target = work.reduced, work.pivots, work.scratch[0], work.target
    panels, dense = reduced.panels, work.wide_rows[0]
    _take(products.panels, ZERO, len(panels), panels)
    _take(products.tail, ZERO, len(reduced.tail), reduced.tail)
    width, tail_start, size = panels.shape[1], layout.column_start[layout.chain], len(reduced.tail)
    log_determinant, node_part, dense_row = 0.0, 0.0, 0
    for depth in range(layout.chain):
        q, factor, wide = layout.sizes[depth], factors[depth], depth >= layout.wide
        blocks = work.blocks
        blocks.fill(0.0)
        own, root, half, pivot = blocks[0], blocks[1], blocks[2], blocks[3]
        own[0, 0] = np.nan
        for node in range(layout.node_start[depth], layout.node_start[depth + 1]):
            start = layout.front_start[node] + q
            count = layout.front_start[node + 1] - start
            if not _take(panels, start - q, q, own):
                node_part = _pivot(own, factor, q, root, half)
                for i in range(q):
                    for j in range(q):
                        pivot[i, j] = 0.0
                    for k in range(q):
                        add_row(pivot, i, half[k, i], half, k, q)
            log_determinant += node_part
            for i in range(q):
                for j in range(q):
                    pivots[node, i, j] = pivot[i, j]
            for e in range(count):
                for k in range(width):
                    rows[e, k] = dot(half, k, panels, start + e, q)
            first = scatter(layout, start, count, depth + 1, rows, rows, q, -1.0, reduced, target, not wide)
            if wide:
                for k in range(q):
                    for e in range(first, count):
                        dense[dense_row + k, layout.column[start + e] - tail_start] = rows[e, k]
                dense_row += q
    if dense_row:
        dsyrk((UPPER, PLAIN, size, dense_row, -1.0, dense, size, 1.0, reduced.tail, size))
    return log_determinant + factorise_tail(layout, factors, active, work)


@kernel
def solve(layout: Layout, work: Workspace, factors: Floats, with_fixed: bool, score: Floats, effects: Floats) -> None:
    """Solve the mixed-model equations. `score` comes in as [Z X]'Wy and leaves as [Z X]'W(y - fitted).

    `effects` gets b and then beta, which is 0 unless `with_fixed`.
    """
    panels, pivots, column, vector = work.reduced.panels, work.pivots, layout.column, work.blocks[0]
    for depth in range(layout.chain):
        q = layout.sizes[depth]
        vector.fill(0.0)
        for node in range(layout.node_start[depth], layout.node_start[depth + 1]):
            start = layout.front_start[node]
            for i in range(q):
                total = 0.0
                for j in range(q):
                    total += pivots[node, i, j] * score[column[start] + j]
                vector[0, i] = total
            for entry in range(start + q, layout.front_start[node + 1]):
                score[column[entry]] -= dot(panels, entry, vector, ZERO, q)
    tail_start = layout.column_start[layout.chain]
    solve_tail(layout, work, factors, with_fixed, score[tail_start:], effects[tail_start:])
    for depth in range(layout.chain - 1, -1, -1):
        q = layout.sizes[depth]
        vector.fill(0.0)
        for node in range(layout.node_start[depth], layout.node_start[depth + 1]):
            start = layout.front_start[node]
            own = column[start]
            for i in range(q):
                vector[0, i] = score[own + i]
            for entry in range(start + q, layout.front_start[node + 1]):
                add_row(vector, ZERO, -effects[column[entry]], panels, entry, q)
            for i in range(q):
                total = 0.0
                for j in range(q):
                    total += pivots[node, i, j] * vector[0, j]
                vector[1, i] = effects[own + i] = total
            for i in range(q):
                score[own + i] = vector[0, i] - dot(panels, start + i, vector, ONE, q)


@kernel
def invert(
    layout: Layout, work: Workspace, factors: Floats, with_fixed: bool, with_leaves: bool, information: Floats
) -> None:
    """Fill `work.inverse` (Takahashi's recursion), and add each group's sum of Z'V^-1 Z blocks to `information`.

    `with_fixed` treats beta as unknown, as REML does. The innermost group's own inverse needs `with_leaves`.
    With T = I - AP and E = B C B', a node's block of Z'V^-1 Z is TA - TET'.
    """
    known = invert_tail(layout, work, factors, with_fixed, information)
    panels, inverse, pivots, target = work.reduced.panels, work.inverse, work.pivots, work.target
    rows, product, dense, dense_product = work.scratch[0], work.scratch[1], work.wide_rows[0], work.wide_rows[1]
    tail_start, size = layout.column_start[layout.chain], len(inverse.tail)
    dense_start = layout.column_start[layout.wide]
    for node in range(layout.node_start[layout.wide], layout.node_start[layout.chain]):
        start, stop = layout.front_start[node], layout.front_start[node + 1]
        depth = layout.wide
        while node >= layout.node_start[depth + 1]:
            depth += 1
        for k in range(layout.sizes[depth]):
            for entry in range(start, stop):
                if layout.column[entry] >= tail_start:
                    dense[layout.column[start] - dense_start + k, layout.column[entry] - tail_start] = panels[entry, k]
    if len(dense):
        dsymm((LEFT, UPPER, known, len(dense), 1.0, inverse.tail, size, dense, size, 0.0, dense_product, size))

    for depth in range(layout.chain - 1, -1, -1):
        q, wide = layout.sizes[depth], depth >= layout.wide
        blocks = work.blocks
        blocks.fill(0.0)
        own, pivot, keep, kept, spread, between = blocks[0], blocks[1], blocks[2], blocks[3], blocks[4], blocks[5]
        own[0, 0] = np.nan
        for node in range(layout.node_start[depth], layout.node_start[depth + 1]):
            start = layout.front_start[node] + q
            count = layout.front_start[node + 1] - start if with_fixed else layout.random_count[node] - q
            if not _take(panels, start - q, q, own):
                for i in range(q):
                    for j in range(q):
                        pivot[i, j] = pivots[node, i, j]
                for i in range(q):
                    for j in range(q):
                        keep[i, j] = (i == j) - dot(own, i, pivot, j, q)
                    for j in range(q):
                        kept[i, j] = dot(keep, i, own, j, q)
            _take(panels, start, count, rows)
            first = gather(layout, start, count, depth + 1, rows, product, q, inverse, target, not wide)
            if wide:
                dense_row = layout.column[start - q] - dense_start
                for k in range(q):
                    for e in range(first, count):
                        product[e, k] += dense_product[dense_row + k, layout.column[start + e] - tail_start]
            for i in range(q):
                for j in range(q):
                    spread[i, j] = 0.0
                for e in range(count):
                    add_row(spread, i, rows[e, i], product, e, q)
            for i in range(q):
                for j in range(q):
                    between[i, j] = dot(keep, i, spread, j, q)
                for j in range(q):
                    information[depth, i, j] += kept[i, j] - dot(between, i, keep, j, q)
            if depth or with_leaves:
                for i in range(q):
                    for j in range(q):
                        between[i, j] = dot(pivot, i, spread, j, q)
                    for j in range(q):
                        inverse.panels[start - q + i, j] = pivot[i, j] + dot(between, i, pivot, j, q)
                for e in range(count):
                    for i in range(q):
                        inverse.panels[start + e, i] = -dot(pivot, i, product, e, q)


@subroutine
def add_outer_products(layout: Layout, left: Floats, right: Floats, factor: float, total: Floats) -> None:
    """Add to each group's block of `total` the sum over its levels of factor * left right'."""
    for depth in range(len(layout.sizes)):
        q = layout.sizes[depth]
        for own in range(layout.column_start[depth], layout.column_start[depth + 1], q):
            for i in range(q):
                for j in range(q):
                    total[depth, i, j] += factor * left[own + i] * right[own + j]
