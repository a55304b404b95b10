"""A small simulated study for the API's documentation."""

import math
import random
from itertools import product
from typing import Any

import polars as pl

from schemas.table import Table, Tables


def _curves() -> dict[str, list[Any]]:
    rng = random.Random(2008)
    columns: dict[str, list[Any]] = {"subject": [], "frequency": [], "time": [], "target": []}
    for subject, (frequency, delay) in product(range(1, 7), (("high", 0), ("low", 120))):
        midpoint = rng.gauss(450 + 20 * subject + delay, 40)
        for time in range(200, 1001, 200):
            looks = 0.2 + 0.7 / (1 + math.exp((midpoint - time) / 150)) + rng.gauss(0, 0.03)
            for column, value in zip(columns.values(), (f"s{subject}", frequency, time, round(looks, 2)), strict=True):
                column.append(value)
    return columns


EXAMPLE_DESIGN: dict[str, Any] = {
    "outcome": "target",
    "time": "time",
    "order": 2,
    "participant": "subject",
    "conditions": ["frequency"],
    "dataset": _curves(),
}


def example_tables() -> Tables:
    return {"dataset": Table.from_frame(pl.DataFrame(EXAMPLE_DESIGN["dataset"]))}
