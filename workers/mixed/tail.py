"""The dense tail: the crossed groups' random effects, then the fixed effects.

D is the tail of the reduced cross-products. Lambda is block diagonal here, and the identity on the fixed effects.
"""

import numpy as np

from schemas.table import Floats, Mask
from workers.jit import NO, YES, subroutine
from workers.mixed.lapack import PLAIN, RIGHT, UPPER, dpotrf, dpotri, dtrsm
from workers.mixed.layout import Layout, Workspace

_PINNED = 1e100  # the precision that holds a left-out coefficient at 0


@subroutine
def _apply(layout: Layout, factors: Floats, transposed: bool, source: Floats, result: Floats) -> None:
    """Set `result` to Lambda times `source`, or to Lambda' times it if `transposed`."""
    tail_start, length = layout.column_start[layout.chain], source.shape[1]
    for depth in range(layout.chain, len(layout.sizes)):
        q = layout.sizes[depth]
        for own in range(layout.column_start[depth] - tail_start, layout.column_start[depth + 1] - tail_start, q):
            for i in range(q):
                for c in range(length):
                    result[own + i, c] = 0.0
                for j in range(q):
                    weight = factors[depth, i, j] if transposed else factors[depth, j, i]
                    for c in range(length):
                        result[own + i, c] += weight * source[own + j, c]
    for row in range(layout.column_start[-1] - tail_start, len(source)):
        for c in range(length):
            result[row, c] = source[row, c]


@subroutine
def _transpose(source: Floats, result: Floats) -> None:
    """Transpose by tiles. With one array as both arguments, this mirrors its lower triangle instead."""
    size = len(source)
    for top in range(0, size, 32):
        for left in range(0, top + 1, 32):
            for i in range(top, min(top + 32, size)):
                for j in range(left, min(left + 32, i + 1)):
                    result[j, i] = source[i, j]
                    result[i, j] = source[j, i]


@subroutine
def factorise_tail(layout: Layout, factors: Floats, active: Mask, work: Workspace) -> float:
    """Factorise Lambda'D Lambda + I, with no I on the fixed effects. Return the random part's log determinant."""
    reduced, root, size = work.reduced.tail, work.root, len(work.root)
    crossed = size - active.size
    _transpose(reduced, reduced)
    _apply(layout, factors, YES, reduced, work.scaled)
    _transpose(work.scaled, work.spare)
    for i in range(crossed, size):
        if not active[i - crossed]:
            for j in range(size):
                work.scaled[i, j] = work.spare[i, j] = work.spare[j, i] = 0.0
            work.spare[i, i] = _PINNED
    _apply(layout, factors, YES, work.spare, root)
    for i in range(crossed):
        root[i, i] += 1.0
    if dpotrf((UPPER, size, root, size, 0)):
        return np.nan
    log_determinant = 0.0
    for i in range(crossed):
        log_determinant += 2.0 * np.log(root[i, i])
    return log_determinant


@subroutine
def solve_tail(
    layout: Layout, work: Workspace, factors: Floats, with_fixed: bool, score: Floats, effects: Floats
) -> None:
    root, reduced, size = work.root, work.reduced.tail, len(work.root)
    known = size if with_fixed else layout.column_start[-1] - layout.column_start[layout.chain]
    given, vector = work.tail_vectors[0], work.tail_vectors[1]
    for i in range(size):
        given[i, 0] = score[i]
    _apply(layout, factors, YES, given, vector)
    for i in range(known):
        total = vector[i, 0]
        for j in range(i):
            total -= root[i, j] * vector[j, 0]
        vector[i, 0] = total / root[i, i]
    for i in range(size - 1, -1, -1):
        value = vector[i, 0] = vector[i, 0] / root[i, i] if i < known else 0.0
        for j in range(i):
            vector[j, 0] -= root[i, j] * value
    _apply(layout, factors, NO, vector, given)
    for i in range(size):
        effects[i] = given[i, 0]
    for i in range(size):
        total = 0.0
        for j in range(known):
            total += reduced[i, j] * effects[j]
        score[i] -= total


@subroutine
def invert_tail(layout: Layout, work: Workspace, factors: Floats, with_fixed: bool, information: Floats) -> int:
    """Set the tail of C, and add the crossed groups' blocks of D - DCD. Return how many columns C covers."""
    root, inverse, spare, size = work.root, work.inverse.tail, work.spare, len(work.root)
    tail_start = layout.column_start[layout.chain]
    crossed = layout.column_start[-1] - tail_start
    known: int = size if with_fixed else crossed
    if not known:
        return known
    for i in range(size):
        for j in range(size):
            inverse[i, j] = root[i, j] if i < known else 0.0
            spare[i, j] = work.scaled[i, j]
    if crossed:
        dtrsm((RIGHT, UPPER, PLAIN, PLAIN, crossed, known, 1.0, root, size, spare, size))
    for depth in range(layout.chain, len(layout.sizes)):
        q = layout.sizes[depth]
        for row in range(-1, known):  # -1 stands for D itself
            for own in range(layout.column_start[depth] - tail_start, layout.column_start[depth + 1] - tail_start, q):
                for i in range(q):
                    for j in range(q):
                        information[depth, i, j] += (
                            work.reduced.tail[own + i, own + j]
                            if row < 0
                            else -spare[row, own + i] * spare[row, own + j]
                        )
    dpotri((UPPER, known, inverse, size, 0))
    _transpose(inverse, inverse)
    if crossed:
        _apply(layout, factors, NO, inverse, spare)
        _transpose(spare, inverse)
        _apply(layout, factors, NO, inverse, spare)
        _transpose(spare, inverse)
    return known
