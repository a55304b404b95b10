"""A small simulated study for the API's documentation."""

import math
import random
from itertools import product
from typing import Any

import polars as pl

from schemas.table import Table, Tables


def _curves() -> dict[str, list[Any]]:
    rng, rows = random.Random(2008), []
    for subject, (frequency, delay) in product(range(1, 7), (("high", 0), ("low", 120))):
        midpoint = rng.gauss(450 + 20 * subject + delay, 40)
        for time in range(200, 1001, 200):
            looks = round(rng.gauss(5 + 17 / (1 + math.exp((midpoint - time) / 150)), 0.8))
            rows.append((f"s{subject}", frequency, time, looks, 25, looks / 25))
    names = ("subject", "frequency", "time", "looks", "total", "target")
    return {name: list(column) for name, column in zip(names, zip(*rows, strict=True), strict=True)}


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
