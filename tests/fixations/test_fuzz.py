"""Whatever a table holds, a request gives sound counts or a refusal."""

import contextlib
import random

import pytest

from schemas.problems import InputError

ODD = [None, 0, -1, 1e8, 1e300, -1e300, "a", "B", "*", "^t$", "TRUE", "inf", 0.5]
BOX = {"left": 0, "top": 0, "right": 10, "bottom": "edge"}
AREAS = [
    {"areas": ["a", "b"]},
    {"areas": "label"},
    {"areas": {"a": BOX, "b": BOX}, "x": "x", "y": "x", "screen": [20, 20]},
]
OPTIONS = {
    "end": ["end"],
    "onset": [20, "edge", {"message": "a", "column": "label", "time": "t", "occurrence": "first"}],
    "onset_shift": [-1e15, "edge"],
    "clock": ["from_first_sample"],
    "time_unit": ["s"],
    "window": [[0, 99], [-50, -50], [30, 30]],
    "bin_ms": [0.001, 7, 1e9],
    "trial_end": ["edge"],
    "after_end": ["hold", "target", "elsewhere"],
    "denominator": ["areas", "all"],
    "roles": [{"T": "goal"}, {"T": ["a", "goal"], "^U$": "b"}],
    "track_loss": ["b"],
    "by": [["trial", "WHO"], ["^x$"], ["goal"]],
    "filter": [{"label": ["a"]}, {"goal": ["a"]}],
    "max_trial_loss": [0, 0.5],
    "participants": [{"who": ["p0", "p0", None], "age": [1, 2, 3]}],
}


@pytest.mark.parametrize("seed", range(4))
def test_odd_cells_and_options_never_crash(binned, seed):
    rng = random.Random(seed)
    for _ in range(50):
        rows = [
            {"who": f"p{who}", "trial": trial, "t": time, "end": time + 8, "a": time % 20 == 0, "b": time == 10}
            | {"label": rng.choice("ab"), "x": rng.randrange(25), "edge": 30, "goal": "ab"[trial], "^x$": who}
            for who in range(rng.randint(1, 2))
            for trial in range(rng.randint(1, 2))
            for time in range(0, rng.choice([10, 20, 60]), 10)
        ]
        for _ in range(rng.randrange(3)):
            name, value = rng.choice(list(rows[0])), rng.choice(ODD)
            for row in rows if rng.random() < 0.3 else [rng.choice(rows)]:
                row[name] = value
        options = {name: rng.choice(OPTIONS[name]) for name in rng.sample(list(OPTIONS), rng.randrange(6))}
        with contextlib.suppress(InputError):
            result, curves = binned(dataset=rows, **rng.choice(AREAS), **options)
            assert all(0 <= looks <= total for looks, total in curves.select("looks", "total").rows())
            assert "NaN" not in result.model_dump_json()
