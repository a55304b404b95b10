"""Simulated looks to a target. `python examples/simulate/curves.py` writes the example data.

Each trial is a run of fixations of about 280 ms, so neighbouring bins are correlated as they are in real gaze. A
fixation lands on the target with a probability that rises logistically, and effects delay that rise.
"""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

SPAN_MS = 1500
FIXATIONS = 14
FACTORS = "ABC"


@dataclass(frozen=True)
class Experiment:
    groups: tuple[int, ...] = (20,)
    """The participants in each group."""
    within: tuple[int, ...] = (2,)
    """The levels of the within-participant factors A, B and C."""
    trials: int = 16
    """In each cell."""
    bins: int = 30
    delays_ms: tuple[float, ...] = (0, 0, 0)
    """How much later each further level of each factor rises."""
    delay_sd_ms: float = 0
    """How much participants differ in each of those delays."""
    group_spread: float = 1
    """How many times more the last group's members differ in how high their curves rise."""
    items: Literal["none", "nested", "repeated", "counterbalanced"] = "none"
    """Each cell has its own items; or everyone sees each item in every cell; or in one cell, by rotation."""
    item_sd_ms: float = 0
    item_delay_sd_ms: float = 0
    """How much items differ from cell to cell."""
    lost_trials: float = 0
    """The share lost in the last cell; it falls to none in the first."""
    lost_cells: float = 0
    lost_bins: float = 0
    """The share of bins that are lost at random, and of curves that end early."""


def simulate(rng: np.random.Generator, design: Experiment) -> pl.DataFrame:
    """Return Subject, Group, the factors, Item (if any), Time, Looks, Total, Proportion and Vocabulary."""
    people, cells = sum(design.groups), math.prod(design.within)
    person, cell, trial = np.indices((people, cells, design.trials)).reshape(3, -1)
    group = np.repeat(np.arange(len(design.groups)), design.groups)
    levels = np.unravel_index(cell, design.within) if design.within else ()
    rotation = {"repeated": 0, "counterbalanced": (cell + person) % cells}.get(design.items, cell)
    item = rotation * design.trials + trial

    speed = rng.normal(0, 90, people)
    midpoint = 600 + speed[person] + rng.normal(0, design.item_sd_ms, item.max() + 1)[item]
    midpoint += rng.normal(0, design.item_delay_sd_ms, (item.max() + 1, cells))[item, cell]
    for level, count, delay in zip(levels, design.within, design.delays_ms, strict=False):
        midpoint += delay * level + rng.normal(0, design.delay_sd_ms / np.sqrt(2), (people, count))[person, level]
    spread = np.where((group == group.max()) & (group > 0), design.group_spread, 1)
    ceiling = 0.78 + 0.05 * spread * rng.uniform(-1, 1, people)

    times = np.arange(design.bins) * SPAN_MS // design.bins
    durations = rng.gamma(4, 70, (person.size, FIXATIONS))
    starts = np.cumsum(durations, axis=1) - durations - rng.uniform(300, 600, (person.size, 1))
    chance = 0.25 + (ceiling[person, None] - 0.25) / (1 + np.exp((midpoint[:, None] - starts - 150) / 120))
    on_target = rng.random(starts.shape) < chance
    current = sum((starts[:, [k]] <= times).astype(np.int8) for k in range(1, FIXATIONS))
    looks = np.take_along_axis(on_target, current.astype(int), axis=1)

    kept = rng.random(person.size) >= design.lost_trials * cell / max(1, cells - 1)
    kept &= (rng.random((people, cells)) >= design.lost_cells)[person, cell]
    curve = np.arange(person.size) if design.items != "none" else person * cells + cell
    _, first, curve = np.unique(curve[kept], return_index=True, return_inverse=True)
    first, totals = np.flatnonzero(kept)[first], np.bincount(curve)
    counts = np.zeros((first.size, design.bins), dtype=int)
    np.add.at(counts, curve, looks[kept])
    ends = np.where(rng.random(first.size) < design.lost_bins, rng.uniform(0.6, 1, first.size), 1) * SPAN_MS
    row, step = np.nonzero((rng.random(counts.shape) >= design.lost_bins) & (times < ends[:, None]))

    def labels(prefix: str, codes: np.ndarray) -> pl.Series:
        width = len(str(codes.max() + 1))
        return pl.Series([f"{prefix}{i + 1:0{width}}" for i in range(codes.max() + 1)]).gather(codes[first][row])

    vocabulary = np.round(100 - speed / 9 + rng.normal(0, 10, people)).astype(int)
    return pl.DataFrame(
        {
            "Subject": labels("S", person),
            "Group": labels("G", group[person]),
            **{name: labels(name.lower(), level) for name, level in zip(FACTORS, levels, strict=False)},
            **({} if design.items == "none" else {"Item": labels("I", item)}),
            "Time": times[step],
            "Looks": counts[row, step],
            "Total": totals[row],
            "Proportion": np.round(counts[row, step] / totals[row], 6),
            "Vocabulary": vocabulary[person[first][row]],
        }
    )


if __name__ == "__main__":
    study = Experiment(groups=(24,), within=(2, 2), trials=32, bins=20, delays_ms=(110, 60), delay_sd_ms=90)
    simulate(np.random.default_rng(2008), study).select(
        "Subject",
        pl.col("A").replace({"a1": "High", "a2": "Low"}).alias("Frequency"),
        pl.col("B").replace({"b1": "Few", "b2": "Many"}).alias("Cohort"),
        *("Time", "Looks", "Total", "Proportion", "Vocabulary"),
    ).write_csv(Path(__file__).parents[1] / "data" / "target_looks.csv")
