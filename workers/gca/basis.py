"""Polynomials in time."""

import numpy as np

from schemas.table import Floats


def orthogonal_basis(times: Floats, order: int) -> Floats:
    """Return R's `poly(times, order)`: times x order, unit length, leading coefficients positive."""
    scaled = (times - times.mean()) / (np.ptp(times) or 1.0)
    basis = np.empty((times.size, order + 1))
    basis[:, 0] = times.size**-0.5
    for degree in range(1, order + 1):
        column = scaled * basis[:, degree - 1]
        for _ in range(2):  # a second pass removes what rounding left
            column -= basis[:, :degree] @ (column @ basis[:, :degree])
        basis[:, degree] = column / np.linalg.norm(column)
    return basis[:, 1:]


def natural_basis(times: Floats, order: int) -> Floats:
    """Return the powers 1 to `order` of each time."""
    return np.asarray(times[:, None] ** np.arange(1, order + 1))
