"""The `trace-fit` analysis: which parameter of TRACE explains how people differ."""

from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np
import polars as pl

from schemas.base import Notice
from schemas.gca.rows import combine
from schemas.problems import listed
from schemas.table import Floats, Table, Tables
from schemas.trace.accounts import MOST_NODES, read_accounts
from schemas.trace.experiment import prepare
from schemas.trace.fit import FitRequest, FitResult, NoiseSummary
from schemas.trace.gaze import Gaze, read_gaze
from schemas.trace.parameters import Parameters
from schemas.trace.specs import Trial
from workers.analysis import Outcome, Progress
from workers.trace.doubts import request_notices, runaway_notice
from workers.trace.fit.baseline import MOST_BASELINE_MOVES, Baseline, fit_baseline
from workers.trace.fit.evidence import weigh
from workers.trace.fit.kernels import DELAY, RATE
from workers.trace.fit.models import LINKS, parameter_space
from workers.trace.fit.rows import Findings, Subject, baseline_values
from workers.trace.fit.tables import Star, Tabulator
from workers.trace.listener import in_threads
from workers.trace.materials import design_files, lexicon_summary

_FEWEST_FOR_BASELINE = 6
_SIMULATING = 0.8
_POOR_FIT = 0.04
"""The root mean square of the misfit that participants share, in proportion of looks."""


def run(request: FitRequest, tables: Tables, progress: Progress) -> Outcome[FitResult]:
    experiment = prepare(request, tables)
    accounts, gaze = read_accounts(request, experiment), read_gaze(request, tables["dataset"], experiment)
    fits_baseline = request.baseline == "sample" or (
        request.baseline == "auto" and len(gaze.participants) >= _FEWEST_FOR_BASELINE
    )
    tabulator = Tabulator(experiment, gaze, accounts)
    rounds, share_of_round = count(), _SIMULATING / (1 + MOST_BASELINE_MOVES * fits_baseline)

    def simulate(centre: Parameters) -> Star:
        done = next(rounds)
        return tabulator.star(centre, lambda share: progress(share_of_round * (done + share), "Simulating"))

    space = parameter_space(request, accounts.k, gaze.time)
    baseline = fit_baseline(gaze, accounts, space, simulate(request.parameters), simulate if fits_baseline else None)
    progress(_SIMULATING, "Comparing accounts")
    findings, overall = _compare(gaze, baseline)
    noise = baseline.noise
    result = FitResult(
        overall=next(overall.verdicts()),
        overall_fits=list(overall.fits()),
        verdicts=[row for level in findings for row in level.verdicts()],
        fits=[row for level in findings for row in level.fits()],
        estimates=[row for level in findings for row in level.estimates()],
        curves=[row for level in findings for row in level.curves()],
        baseline=list(baseline_values(baseline, accounts)),
        noise=NoiseSummary(
            bin_ms=noise.bin_ms,
            autocorrelation=noise.autocorrelation,
            effective_trials=1 / (noise.scale * noise.inflation),
            inflation=noise.inflation,
        ),
        lexicon=lexicon_summary(experiment),
        cycles=experiment.cycles,
        warnings=[*gaze.notices, *request_notices(experiment, [request.parameters]), *_doubts(gaze, baseline)],
    )
    filled = {"cycles": experiment.cycles, "baseline": "sample" if fits_baseline else "request"}
    return Outcome(result, request.model_copy(update=filled), files=design_files(experiment))


def warm() -> None:
    curve = pl.DataFrame({"person": "a", "time": np.arange(10) * 50, "looks": np.linspace(0.25, 0.9, 10)})
    trials = [Trial(display=["bik^r", "bit^l"])]
    request = FitRequest(
        dataset="warm", outcome="looks", time="time", participant="person", trials=trials, accounts=[], cycles=40
    )
    run(request, {"dataset": Table.from_frame(curve)}, lambda share, step: None)


def _compare(gaze: Gaze, baseline: Baseline) -> tuple[list[Findings], Findings]:
    """Return the findings for participants and any groups, and those for the sample."""
    points, everyone = baseline.noise.points, np.arange(len(gaze.participants))
    belongs: Sequence[str | None] = gaze.groups or (None,) * everyone.size
    people = [Subject(name, belongs[place], np.array([place])) for place, name in enumerate(gaze.participants)]
    groups = [Subject(None, name, np.flatnonzero(np.array(belongs) == name)) for name in sorted({*(gaze.groups or ())})]
    members = [group.members for group in groups]
    weighed = list(in_threads(lambda model: weigh(points, model, baseline.joint, members), baseline.models))
    by_participant = [evidence for evidence, _ in weighed]
    findings = [Findings(gaze, points, people, by_participant)]
    if groups:
        findings.append(Findings(gaze, points, groups, [evidence for _, evidence in weighed if evidence]))
    return findings, Findings(gaze, points, [Subject(None, None, everyone)], by_participant)


def _doubts(gaze: Gaze, baseline: Baseline) -> Iterator[Notice]:
    if baseline.star.runaways:
        notice = runaway_notice(f"at {listed(baseline.star.runaways)}")
        yield Notice(code=notice.code, message=f"{notice.message} Or narrow that account's range.")
    if rough := baseline.star.rough:
        message = (
            f"On these trials TRACE's curves jump as {listed(rough)} changes, because a close contest between two "
            f"words tips over. Such an estimate is resolved only to 1/{MOST_NODES - 1} of its range: narrow the range."
        )
        yield Notice(code="rough_parameter", message=message)
    joint, space = baseline.joint, baseline.joint.models[0].space
    for parameter in (DELAY, RATE):
        value = np.median(joint.models[0].thetas[:, parameter])
        is_fitted = (space.shared | space.individual)[parameter]
        if is_fitted and not space.low[parameter] + 1e-6 < value < space.high[parameter] - 1e-6:
            message = f"`{LINKS[parameter - DELAY]}` ended at the edge of its range, {value:g}. Check that `time` is"
            yield Notice(code="time_mapping_at_bound", message=f"{message} in milliseconds, or fix it to a number.")
    if (misfit := _shared_misfit(gaze, baseline)) > _POOR_FIT:
        message = (
            f"Beyond chance, the fitted curves miss the mean curves by {misfit:.2f} (root mean square). The verdicts "
            "rank accounts of which none describes these data well. Check the trials, their labels and `areas`."
        )
        yield Notice(code="poor_fit", message=message)


def _shared_misfit(gaze: Gaze, baseline: Baseline) -> float:
    """Estimate the size of the residual that participants have in common, from its products between participants."""
    residuals = gaze.observed - baseline.joint.predict(baseline.noise.points, gaze.participant)
    point, _ = combine([gaze.condition, gaze.bin], gaze.time.size)
    own, _ = combine([gaze.participant, point], gaze.time.size)

    def between(values: Floats) -> float:
        return float(np.sum(np.bincount(point, values) ** 2) - np.sum(np.bincount(own, values) ** 2))

    pairs = between(np.ones(point.size)) * residuals.shape[1]
    return float(np.sqrt(max(sum(map(between, residuals.T)), 0) / pairs)) if pairs else 0.0
