"""Names for the terms of a polynomial in time."""

_NAMES = ("intercept", "linear", "quadratic", "cubic", "quartic", "quintic", "sextic", "septic", "octic", "nonic")
MAX_ORDER = len(_NAMES) - 1


def term_name(degree: int) -> str:
    return _NAMES[degree]
