"""An exponential that the compiler can vectorise."""

import math

import numpy as np

from workers.jit import subroutine

_LOG_2 = math.log(2)
_TAYLOR = tuple(1 / math.factorial(power) for power in range(12))


@subroutine
def exp_negative(x: float) -> float:
    """Return exp(-x) for x >= 0, to 14 digits and never below 1e-304. Unlike libm's, it has no branch or call."""
    x = min(x, 700.0)
    halvings = np.floor(x / _LOG_2 + 0.5)
    r = halvings * _LOG_2 - x
    c, r2 = _TAYLOR, r * r
    even = c[0] + r2 * (c[2] + r2 * (c[4] + r2 * (c[6] + r2 * (c[8] + r2 * c[10]))))
    odd = c[1] + r2 * (c[3] + r2 * (c[5] + r2 * (c[7] + r2 * (c[9] + r2 * c[11]))))
    # Adding 2^52 moves the biased exponent into the low bits, from where a shift makes it a power of two.
    power = np.int64(np.float64(2.0**52 + 1023 - halvings).view(np.int64) << 52).view(np.float64)
    return (even + r * odd) * power  # type: ignore[no-any-return]
