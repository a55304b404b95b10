"""Random studies under random options agree with a tally that walks through them one moment at a time."""

import random
from collections import defaultdict

import pytest

BOXES = {
    name: {"left": 25 * place, "top": 0, "right": 25 * place + 20, "bottom": 50} for place, name in enumerate("abcd")
}
STEP = 4


def place_of(x):
    if x is None or not 0 <= x < 100:
        return "lost"
    return "abcd"[x // 25] if x % 25 < 20 else "nowhere"


def simulate(rng, fixations):
    trials = []
    for who in ("p1", "p2", "p3"):
        for number in (1, 2, 3):
            target, competitor = rng.sample("abcd", 2)
            onset = rng.randrange(100, 140)
            shared = {"who": who, "trial": number, "target": target, "competitor": competitor, "onset": onset}
            shared |= {"condition": rng.choice("xy"), "rt": onset + rng.randrange(20, 150)}
            rows, time, stop = [], rng.randrange(0, 90), onset + rng.randrange(40, 150)
            while time < stop:
                x = rng.choice([None, 10**8, -1, 100, *range(0, 100, 5)])
                place, end = place_of(x), time + rng.randrange(6, 30)
                flags = {name: None if place == "lost" else place == name for name in BOXES}
                label = {"lost": "TrackLoss", "nowhere": "background"}.get(place, place)
                rows.append(
                    shared | flags | {"t": time, "end": end, "length": end - time + 1, "x": x, "y": 1, "label": label}
                )
                time = end + rng.randrange(1, 8) if fixations else time + STEP
            trials.append(rows)
    return trials


def moments(rows, options):
    """Yield each countable time from the onset, and the place looked at."""
    trial, tick = rows[0], options.get("sample_ms")
    onset, limit = trial["onset"], trial["rt"] if options["trial_end"] else 10**6
    if tick:
        final = limit if options["trial_end"] else rows[-1]["end"]
        times = [time for time in range(rows[0]["t"], final + 1) if (time - onset) % tick == 0]
        seen = [(t, next((place_of(row["x"]) for row in rows if row["t"] <= t <= row["end"]), "lost")) for t in times]
    else:
        seen = [(row["t"], place_of(row["x"])) for row in rows if row["t"] <= limit]
    yield from ((time - onset, place) for time, place in seen)
    tracked = [place_of(row["x"]) for row in rows if row["t"] <= limit and place_of(row["x"]) != "lost"]
    filler = {"hold": ["lost", *tracked][-1], "target": trial["target"], "elsewhere": "nowhere"}
    if options["after_end"] != "drop":
        for time in range(seen[-1][0] + (tick or STEP), 600, tick or STEP):
            yield time - onset, filler[options["after_end"]]


def tally(trials, options):
    counts = defaultdict(lambda: [0, 0])
    (first, last), width = options["window"], options["bin_ms"]
    for rows in trials:
        trial = rows[0]
        roles = {"T": {trial["target"]}, "C": {trial["competitor"]}}
        roles["U"] = set(BOXES) - roles["T"] - roles["C"]
        for time, place in moments(rows, options):
            counted = {"all": True, "tracked": place != "lost", "areas": place in BOXES}[options["denominator"]]
            for role, places in roles.items() if first <= time <= last else ():
                cell = counts[trial["who"], trial[options["by"][0]], time // width * width, role]
                cell[0] += place in places
                cell[1] += counted * (len(places) if options["combine"] == "mean" else 1)
    return dict(counts)


@pytest.mark.parametrize("seed", range(120))
def test_counts_match_a_moment_by_moment_tally(binned, seed):
    rng = random.Random(seed)
    fixations = seed % 2
    trials = simulate(rng, fixations)
    options = {
        "window": [rng.randrange(-60, 5), rng.randrange(30, 160)],
        "bin_ms": rng.choice([10, 20, 50]),
        "denominator": rng.choice(["tracked", "areas", "all"]),
        "after_end": rng.choice(["drop", "hold", "target", "elsewhere"]),
        "trial_end": rng.choice([None, "rt"]),
        "combine": rng.choice(["mean", "sum"]),
        "by": [rng.choice(["condition", "trial"])],
    }
    if fixations:
        options |= {"sample_ms": rng.choice([1, 2, 10])} | rng.choice([{"end": "end"}, {"duration": "length"}])
    options |= rng.choice(
        [
            {"areas": BOXES, "x": "x", "y": "y", "screen": [100, 50]},
            {"areas": list(BOXES)},
            {"areas": "label", "labels": list(BOXES)},
        ]
    )
    rows = [row for trial in trials for row in trial]
    if seed % 3 == 0:
        rng.shuffle(rows)
    _, curves = binned(dataset=rows, onset="onset", roles={"T": "target", "C": "competitor"}, rest="U", **options)
    assert {row[:4]: list(row[4:6]) for row in curves.rows()} == tally(trials, options)
    assert all(share == (looks / total if total else None) for *_, looks, total, share in curves.rows())
