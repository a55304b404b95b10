"""Moving numbers between one front and the matrix around it.

A front's values are rows of a padded array, one row per entry, and zero beyond the columns in use.
"""

from schemas.table import Floats
from workers.jit import subroutine
from workers.mixed.layout import ROW_PADDING, Index, Layout, Matrix


@subroutine
def dot(a: Floats, i: int, b: Floats, j: int, width: int) -> float:
    """Return a[i] . b[j]."""
    total: float = a[i, 0] * b[j, 0] + a[i, 1] * b[j, 1] + a[i, 2] * b[j, 2] + a[i, 3] * b[j, 3]
    for k in range(ROW_PADDING, width):
        total += a[i, k] * b[j, k]
    return total


@subroutine
def add_row(a: Floats, i: int, factor: float, b: Floats, j: int, width: int) -> None:
    """Add factor * b[j] to a[i]."""
    first, second, third, fourth = b[j, 0], b[j, 1], b[j, 2], b[j, 3]
    a[i, 0] += factor * first
    a[i, 1] += factor * second
    a[i, 2] += factor * third
    a[i, 3] += factor * fourth
    for k in range(ROW_PADDING, width):
        a[i, k] += factor * b[j, k]


@subroutine
def scatter(
    layout: Layout,
    start: int,
    count: int,
    depth: int,
    left: Floats,
    right: Floats,
    width: int,
    sign: float,
    matrix: Matrix,
    target: Index,
    with_tail: bool,
) -> int:
    """Add sign * left right' to `matrix`, for `count` entries from `start`, whose first node is at `depth`.

    Returns how many of the entries are in the chain.
    """
    panels, tail, up, column = matrix.panels, matrix.tail, layout.up, layout.column
    for e in range(count):
        target[e] = up[start + e]
    first = 0
    for ancestor in range(depth, layout.chain):
        q = layout.sizes[ancestor]
        for e in range(first, count):
            place = target[e]
            for i in range(q):
                panels[place, i] += sign * dot(left, e, right, first + i, width)
            target[e] = up[place]
        first += q
    if with_tail:
        for a in range(first, count):
            target[a] = column[start + a] - layout.column_start[layout.chain]
            for b in range(first, a + 1):
                tail[target[a], target[b]] += sign * dot(left, a, right, b, width)
    return first


@subroutine
def gather(
    layout: Layout,
    start: int,
    count: int,
    depth: int,
    rows: Floats,
    product: Floats,
    width: int,
    matrix: Matrix,
    target: Index,
    with_tail: bool,
) -> int:
    """Set `product` to the front's part of `matrix` times `rows`; the counterpart of `scatter`."""
    panels, tail, up, column = matrix.panels, matrix.tail, layout.up, layout.column
    for e in range(count):
        target[e] = up[start + e]
        for k in range(product.shape[1]):
            product[e, k] = 0.0
    first = 0
    for ancestor in range(depth, layout.chain):
        q = layout.sizes[ancestor]
        for e in range(first, count):
            place = target[e]
            for i in range(q):
                add_row(product, e, panels[place, i], rows, first + i, width)
                if e >= first + q:
                    add_row(product, first + i, panels[place, i], rows, e, width)
            target[e] = up[place]
        first += q
    if with_tail:
        for a in range(first, count):
            target[a] = column[start + a] - layout.column_start[layout.chain]
            for b in range(first, a):
                value = tail[target[a], target[b]]
                add_row(product, a, value, rows, b, width)
                add_row(product, b, value, rows, a, width)
            add_row(product, a, tail[target[a], target[a]], rows, a, width)
    return first
