"""Simulate typed picture descriptions, such as "The girl gives the dog the ball", and write the example data.

The population is that of Table 3.1 in the analysis "Parallel planning in written naming". The table leaves out the
design and how much pausing varies between writers, so those are our assumptions.
"""

from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit, logit

# Position: the word's letters, and its median fluent interval in ms.
WORDS = {
    "DET1": (3, 233),
    "N1": (5, 235),
    "verb": (6, 229),
    "DET2": (3, 189),
    "N2": (5, 234),
    "DET3": (3, 194),
    "N3": (5, 233),
}
# The probability of a disfluency, word by word. No interval comes before a sentence's first key.
BEFORE = {
    "intransitive": [None, 0.57, 0.72],
    "transitive": [None, 0.59, 0.85, 0.81, 0.58],
    "ditransitive": [None, 0.64, 0.85, 0.81, 0.60, 0.34, 0.71],
}
WITHIN = {
    "intransitive": [0.23, 0.26, 0.23],
    "transitive": [0.21, 0.22, 0.27, 0.10, 0.23],
    "ditransitive": [0.16, 0.23, 0.16, 0.10, 0.22, 0.08, 0.22],
}
SLOWDOWN_MS = {"before": 428, "within": 152}
SIGMA, SIGMA_PRIME, SIGMA_U, SIGMA_W, TAU = 0.32, 0.76, 0.21, 0.12, 0.5
IMAGE_SETS, SENTENCES = 36, 12


def keystrokes() -> pl.DataFrame:
    """List the intervals of one sentence of each verb type, with their parameters."""
    typical_ms = np.exp(np.mean([np.log(ms) for _, ms in WORDS.values()]))
    rows = []
    for verb_type in BEFORE:
        for position, before, within in zip(WORDS, BEFORE[verb_type], WITHIN[verb_type], strict=False):
            letters, ms = WORDS[position]
            for letter in range(0 if before else 1, letters):
                location, probability = ("within", within) if letter else ("before", before)
                delta = np.log1p(SLOWDOWN_MS[location] / typical_ms)
                rows.append((verb_type, position, location, np.log(ms), delta, logit(probability)))
    return pl.DataFrame(rows, ["verb_type", "position", "location", "beta", "delta", "theta"], orient="row")


def simulate(participants: int, seed: int) -> pl.DataFrame:
    """Return 252 intervals for each participant, who describes 12 of the 36 image sets."""
    rng, keys = np.random.default_rng(seed), keystrokes()
    w, writers = rng.normal(0, SIGMA_W, IMAGE_SETS), []
    for number in range(1, participants + 1):
        shown = rng.choice(IMAGE_SETS, SENTENCES, replace=False)
        sentences = pl.DataFrame({"image": shown, "verb_type": list(BEFORE) * (SENTENCES // len(BEFORE))})
        typed = sentences.join(keys, on="verb_type", maintain_order="left_right")
        image, beta, delta, theta = (typed[name].to_numpy() for name in ("image", "beta", "delta", "theta"))
        disfluent = rng.random(len(typed)) < expit(theta + rng.normal(0, TAU))
        centre = beta + rng.normal(0, SIGMA_U) + w[image] + delta * disfluent
        iki = np.ceil(rng.lognormal(centre, np.where(disfluent, SIGMA_PRIME, SIGMA))).astype(int)
        ids = pl.lit(f"P{number:03}").alias("participant"), pl.format("set{}", pl.col("image") + 1).alias("image_set")
        writers.append(typed.select(*ids, "verb_type", "position", "location", iki=iki))
    return pl.concat(writers)


if __name__ == "__main__":
    simulate(participants=20, seed=2021).write_csv(Path(__file__).parent.parent / "data" / "keystrokes.csv")
