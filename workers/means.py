"""Mean curves over participants."""

import numpy as np

from schemas.table import Floats, Ints


def share(part: Floats, whole: Floats | Ints) -> Floats:
    """Divide, giving NaN where the whole is zero."""
    quotient = np.full(part.shape, np.nan)
    np.divide(part, whole, out=quotient, where=whole > 0)
    return quotient


def mean_and_error(curves: Floats) -> list[tuple[float, float, int]]:
    """Return each column's mean, its standard error and its count, skipping NaN."""
    n = np.count_nonzero(~np.isnan(curves), axis=0)
    mean = share(np.nansum(curves, axis=0), n)
    error = np.sqrt(share(np.nansum((curves - mean) ** 2, axis=0), n * (n - 1)))
    return list(zip(mean.tolist(), error.tolist(), n.tolist(), strict=True))
