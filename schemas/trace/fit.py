"""The request and result of `trace-fit`."""

import math
from typing import Any, Literal

from pydantic import ConfigDict

from schemas.base import Record
from schemas.gca.rows import combine
from schemas.limits import MAX_TRACE_FIT_TABLE, MAX_TRACE_REPORTED
from schemas.table import Tables
from schemas.trace.accounts import K_NODES, MOST_NODES, read_accounts
from schemas.trace.experiment import prepare, require_displays, require_within
from schemas.trace.fit_specs import FitFields
from schemas.trace.gaze import read_gaze
from schemas.trace.specs import SimulationResult
from schemas.trace.workload import check_simulations

NO_DIFFERENCE = "none"
"""The account in which only the time mapping differs between people."""


def _example() -> dict[str, Any]:
    rows = [
        {
            "subject": subject,
            "time": time,
            "looks": round(5 + (ceiling - 5) / (1 + math.exp((450 - time) / 70))),
            "n": 20,
        }
        for subject, ceiling in (("s1", 14), ("s2", 19))
        for time in range(0, 1000, 80)
    ]
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    fields = {"outcome": "looks", "total": "n", "time": "time", "participant": "subject"}
    trials = [{"display": ["beaker", "beetle", "speaker", "carrot"]}]
    return {"dataset": columns, **fields, "trials": trials, "accounts": ["alpha.phoneme_word"], "final_share": 1}


class FitRequest(FitFields):
    """Fit TRACE to people's fixation curves, and ask which parameter explains how they differ."""

    model_config = ConfigDict(json_schema_extra={"examples": [_example()]})

    def check(self, tables: Tables) -> None:
        experiment = prepare(self, tables)
        require_displays(experiment)
        accounts = read_accounts(self, experiment)
        axes = accounts.axes.values()
        settings = [
            self.parameters.with_value(axis.parameter, value, "accounts")
            for axis in axes
            for value in axis.nodes(MOST_NODES).tolist()
        ]
        check_simulations(experiment, [self.parameters, *settings], "accounts")
        gaze = read_gaze(self, tables["dataset"], experiment)
        size = (1 + MOST_NODES * len(axes)) * K_NODES * len(gaze.cell_trials) * len(gaze.areas) * experiment.cycles
        fix = "Compare fewer accounts at a time, or leave out `item`."
        require_within(size, MAX_TRACE_FIT_TABLE, "Parameter values x curves x cycles", fix, "accounts")
        _, points = combine([gaze.participant, gaze.condition, gaze.bin], gaze.time.size)
        reported, fix = points * len(gaze.areas) * (2 + len(accounts.rivals)), "Use wider bins or fewer accounts."
        require_within(reported, MAX_TRACE_REPORTED, "Fitted curves x times", fix, "dataset")

    def is_quick(self, tables: Tables) -> bool:
        return False


class BaselineValue(Record):
    """A parameter of the listener from whom each account lets people depart."""

    parameter: str
    estimate: float
    lower: float | None
    upper: float | None
    source: Literal["request", "shared", "individual"]
    """As requested, fitted once for everyone, or the median of the participants' own."""


class Unit(Record):
    participant: str | None
    """Null in a row for a whole group, or for the whole sample."""
    group: str | None


class Estimate(Unit):
    account: str
    parameter: str
    estimate: float
    lower: float | None
    upper: float | None
    """A 95% interval, if this account is the true one."""
    at_bound: bool
    """The interval reaches an end of the range searched, so the data do not limit it on that side."""


class AccountFit(Unit):
    account: str
    """A parameter, a parameter with `+luce_k`, or `none`."""
    deviance: float
    cv_deviance: float
    """On held-out data. Lower is better."""
    gain_over_k: float
    """The cross-validated deviance of `luce_k` minus this account's."""
    gain_se: float | None
    """Across participants, for a group or the sample."""
    against_k: Literal["better", "worse", "cannot_tell"] | None
    rmse: float
    """Between the observed and fitted proportions."""


class Verdict(Unit):
    verdict: Literal["attributed", "cannot_tell", "no_departure"]
    """One account wins; several explain the departure from the baseline alike; or the data show no departure."""
    winner: str | None
    best: str
    """The account with the lowest cross-validated deviance, however narrowly."""
    candidates: list[str]
    """Every account that the data do not rule out."""


class FittedCurve(Unit):
    account: str
    cell: dict[str, str]
    """The levels of `conditions`. Items are averaged."""
    area: str
    time: list[float]
    observed: list[float]
    fitted: list[float]


class NoiseSummary(Record):
    """What the deviances allow for."""

    bin_ms: float
    autocorrelation: float
    """Of the residuals in neighbouring bins."""
    effective_trials: float
    """How many independent trials a typical curve is worth."""
    inflation: float
    """How much more whole curves stray than the autocorrelation explains. Deviances are divided by it."""


class FitResult(SimulationResult):
    overall: Verdict
    """Which account best explains how the participants differ, taken together."""
    overall_fits: list[AccountFit]
    verdicts: list[Verdict]
    """For each participant, then for each group."""
    fits: list[AccountFit]
    estimates: list[Estimate]
    curves: list[FittedCurve]
    baseline: list[BaselineValue]
    noise: NoiseSummary
