"""Growth curves and individual differences, against lme4 with lmerTest (Rscript on PATH) and mixedlm.

Our time is the whole job, ladders and tests included. A peer's is its computing time for the full model alone. A peer
that has not finished in PEER_SECONDS (60 by default) is stopped, and its ratio is then a lower bound.
"""

import importlib.util
import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import Harness, Row
from benchmarks.processes import ROOT, Json
from examples.simulate.curves import Experiment, simulate
from schemas.gca.formula import parse_formula
from workers.gca.basis import orthogonal_basis

REFERENCE = ROOT.parent / "shared"
PEERS = Path(__file__).parent / "peers"
PEER_SECONDS = int(os.environ.get("PEER_SECONDS", "60"))
CUBIC = "ot1 + ot2 + ot3"
DESIGN = {"outcome": "meanFix", "time": "Time", "participant": "Subject", "conditions": ["Condition"]}
CROSSED = {"time": "Time", "formula": f"meanFix ~ ({CUBIC}) * Condition + ({CUBIC} | Subject) + ({CUBIC} | Item)"}
BINOMIAL_TERMS = f"({CUBIC}) * Condition + ({CUBIC} | Subject) + (ot1 + ot2 | Subject:Condition)"
BINOMIAL = {"time": "Time", "family": "binomial", "trials": "N", "formula": f"sumFix ~ {BINOMIAL_TERMS}"}
PAPER = DESIGN | {"conditions": ["Frequency", "Cohort", "Neighborhood"], "structure": "mirman2008", "effect_order": 1}


def peer_commands() -> dict[str, list[str]]:
    found = {"lme4": ["Rscript", str(PEERS / "fit_lme4.R")]} if shutil.which("Rscript") else {}
    return found | (
        {"mixedlm": [sys.executable, str(PEERS / "fit_mixedlm.py")]} if importlib.util.find_spec("mixedlm") else {}
    )


def expanded(text: str) -> str:
    """Write a formula term by term, since mixedlm reads no brackets among the fixed effects."""
    formula = parse_formula(text)

    def side(terms: tuple[tuple[str, ...], ...]) -> str:
        return " + ".join(":".join(term) or "1" for term in terms)

    random = " + ".join(f"({side(part.terms)} | {':'.join(part.group)})" for part in formula.random)
    return f"{formula.outcome} ~ {side(formula.fixed)} + {random}"


def time_peers(bench: Harness, row: Row, content: bytes, formulas: list[str], names: tuple[str, ...]) -> None:
    """Add each peer's time to the row, and say if its optimum differs from ours."""
    table = pl.read_csv(io.BytesIO(content))
    times, index = np.unique(table["Time"].to_numpy(), return_inverse=True)
    basis = pl.DataFrame(orthogonal_basis(times.astype(float), 6)[index], [f"ot{i}" for i in range(1, 7)])
    path = bench.folder / "peer.csv"
    table.with_columns("S" + pl.col("Subject").cast(pl.String)).hstack(basis).write_csv(path)
    fit = row.result["fit"]
    formulas = [expanded(text).replace("sumFix ~", "cbind(sumFix, N - sumFix) ~") for text in formulas]
    for name, command in peer_commands().items():
        if name not in names or not bench.with_peers:
            continue
        name = "glmer" if fit["family"] == "binomial" else name
        try:
            done = subprocess.run(
                [*command, path, fit["family"], *formulas], capture_output=True, text=True, timeout=PEER_SECONDS
            )
        except subprocess.TimeoutExpired:
            row.peers[f"{name} over"] = PEER_SECONDS
            continue
        if done.returncode:
            print(f"{name} failed on {row.workload}: {done.stderr.strip().splitlines()[-1]}", file=sys.stderr)
            continue
        deviance, fitting, testing = map(float, done.stdout.split()[-3:])
        gap = deviance - fit["deviance"]
        note = f" [deviance {gap:+.2g}]" if abs(gap) > 0.01 else ""
        row.peers[name + note] = fitting
        if testing:
            row.peers[f"{name} + lmerTest"] = fitting + testing
    print(row.markdown(), file=sys.stderr)


def compare(
    bench: Harness, workload: str, content: bytes, request: Json, peers: tuple[str, ...] = ("lme4", "mixedlm")
) -> Row:
    bench.restart()
    row = bench.analysis("gca", workload, {"dataset": content, **request})
    time_peers(bench, row, content, [row.result["fit"]["formula"]], peers)
    return row


def reference_workloads(bench: Harness, seed: int) -> None:
    subprocess.run(
        [sys.executable, REFERENCE / "tools/gca_workloads.py", bench.folder, "--seed", str(seed)],
        check=True,
        capture_output=True,
    )
    medium, crossed, large = ((bench.folder / f"{name}.csv").read_bytes() for name in ("medium", "crossed", "large"))
    target_fix, paper = ((REFERENCE / "data/gaze" / name).read_bytes() for name in ("TargetFix.csv", "sim_target.csv"))

    single = compare(bench, "TargetFix, 300 rows", target_fix, DESIGN)
    row = bench.analysis(
        "gca", "TargetFix, 1,000 permutations", {"dataset": target_fix, **DESIGN, "permutations": 1000}
    )
    row.peers = {f"30 x {name}": 30 * seconds for name, seconds in single.peers.items() if name == "lme4"}
    compare(bench, "TargetFix, binomial", target_fix, BINOMIAL, ("lme4",))
    row = bench.analysis("gca", "The paper's Table 1, seven fits", {"dataset": paper, **PAPER})
    ladders = list(dict.fromkeys(step["formula"] for step in row.result["comparisons"]))
    row.result["fit"]["deviance"] = row.result["comparisons"][-1]["deviance"]
    time_peers(bench, row, paper, ladders, ("lme4", "mixedlm"))
    compare(bench, "`medium`, 12,000 rows", medium, DESIGN)
    compare(bench, "`crossed`, 76,800 rows", crossed, CROSSED)
    compare(bench, "A tenth of `large`", b"\n".join(large.split(b"\n", 100_001)[:-1]), DESIGN, ())
    compare(bench, "`large`, 1,000,000 rows", large, DESIGN, ("mixedlm",))
    compare(bench, "`crossed` by design, with `item`", crossed, DESIGN | {"item": "Item"}, ("mixedlm",))


def run(bench: Harness, seed: int) -> None:
    if REFERENCE.is_dir():
        reference_workloads(bench, seed)

    def study(**fields: object) -> bytes:
        names = {"A": "Condition", "Proportion": "meanFix", "Looks": "sumFix", "Total": "N"}
        return (
            simulate(np.random.default_rng(seed), Experiment(delay_sd_ms=80, **fields))
            .rename(names)
            .write_csv()
            .encode()
        )

    factorial = DESIGN | {"conditions": ["Condition", "B", "C"]}
    compare(bench, "2 x 2 x 2, 7,200 rows", study(groups=(30,), within=(2, 2, 2)), factorial)
    compare(bench, "Order 6, 2,700 rows", study(groups=(30,), within=(3,)), DESIGN | {"order": 6})
    compare(
        bench,
        "Ragged curves, 60 participants",
        study(groups=(60,), within=(4,), bins=50, lost_cells=0.1, lost_bins=0.3),
        DESIGN,
    )
    compare(
        bench,
        "Binomial by design, 3,600 rows",
        study(groups=(60,)),
        DESIGN | {"outcome": "sumFix", "trials": "N", "family": "binomial"},
        ("lme4",),
    )
    big = study(groups=(200,), trials=100, items="counterbalanced", item_sd_ms=80, item_delay_sd_ms=60)
    compare(bench, "200 x 200 items by formula, 1,200,000 rows", big, CROSSED, ("mixedlm",))
    bench.analysis("gca", "200 x 200 items by design", {"dataset": big, **DESIGN, "item": "Item"}, command_line=False)
    bench.restart()
    for people in (12, 40, 400):
        request = {"dataset": study(groups=(people,), within=(2, 2, 2)), **factorial, "measures": ["Vocabulary"]}
        bench.analysis("individual-differences", f"2 x 2 x 2, {people} participants", request)
