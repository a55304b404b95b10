from pathlib import Path

import polars as pl
import pytest

LOOKS = Path(__file__).parents[2] / "examples" / "data" / "target_looks.csv"


@pytest.fixture(scope="session")
def looks():
    return pl.read_csv(LOOKS)


@pytest.fixture(scope="session")
def design(api):
    """A request by design on the example data: 24 participants, 2 x 2 conditions, 20 bins."""
    columns = {"outcome": "Proportion", "time": "Time", "participant": "Subject", "conditions": ["Frequency", "Cohort"]}
    return {"dataset": api.upload(LOOKS.read_bytes()), **columns}


@pytest.fixture(scope="session")
def by_formula(design):
    return lambda formula, **more: {"dataset": design["dataset"], "time": "Time", "formula": formula, **more}
