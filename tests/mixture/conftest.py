import numpy as np
import polars as pl
import pytest
from scipy.special import expit


@pytest.fixture(scope="session")
def typed():
    """Simulate a small study. Group B pauses more before words, and never types a digit."""

    def simulate(seed=0, writers=10, intervals=90, delta=1.2, gap=0.4):
        rng = np.random.default_rng(seed)
        writer = np.repeat(np.arange(writers), intervals)
        group, word = writer % 2, rng.integers(7, size=len(writer))
        location = rng.integers(3 - group)
        slow = rng.random(len(writer)) < expit(
            -1.5 + (location == 0) * (1.5 + group) + rng.normal(0, 0.4, writers)[writer]
        )
        centre = 5.2 + rng.normal(0, 0.25, writers)[writer] + rng.normal(0, 0.1, 7)[word] + delta * slow
        return pl.DataFrame(
            {
                "writer": [f"w{code}" for code in writer],
                "word": word,
                "group": np.array(["A", "B"])[group],
                "location": np.array(["before", "within", "digit"])[location],
                "iki": np.ceil(rng.lognormal(centre, 0.25 + gap * slow)),
                "slow": slow,
            }
        )

    return simulate


@pytest.fixture(scope="session")
def fields():
    return {
        "outcome": "iki",
        "participant": "writer",
        "item": "word",
        "beta_by": ["group"],
        "delta_by": ["location"],
        "sigma_by": ["group"],
        "theta_by": ["group", "location"],
    }
