"""Sample reports and fixation reports become binned curves."""

from collections.abc import Iterator

import numpy as np

from schemas.base import Notice
from schemas.fixations import FixationsRequest, FixationsResult
from schemas.fixations.result import Summary
from schemas.problems import listed
from schemas.table import Tables
from workers.analysis import Outcome, Progress
from workers.fixations import ledger
from workers.fixations.binning import Grid, cut, make_grid
from workers.fixations.counting import Tally, tabulate
from workers.fixations.gaze import read_gaze
from workers.fixations.roles import assign_roles
from workers.fixations.timing import align, complete_rows
from workers.fixations.trials import Trials

_HEAVY_LOSS = 0.5


def run(request: FixationsRequest, tables: Tables, progress: Progress) -> Outcome[FixationsResult]:
    progress(0, "finding trials")
    trials = Trials(request, tables)
    passing = trials.apply_filter(request)
    progress(0.2, "placing gaze")
    gaze = read_gaze(request, trials)
    progress(0.4, "aligning trials")
    complete = complete_rows(request, trials)
    line = align(request, trials, complete, passing)
    grid = make_grid(request, line, trials.count)
    gaze = gaze.take(line.rows)
    tally = Tally(line, cut(line, grid, trials.count), gaze)
    loss = ledger.exclude_by_loss(request, trials, tally)
    progress(0.7, "counting looks")
    roles = assign_roles(request, trials, gaze.areas)
    in_area = tally.in_any(np.vstack(list(roles.values())))
    curves, means = tabulate(request, trials, grid, tally, roles, in_area)
    participants = ledger.participant_records(trials, loss)
    summary = Summary(
        report="fixations" if request.has_fixations else "samples",
        sample_ms=line.step / 1000,
        participants=len(participants),
        participants_kept=sum(record.trials_kept > 0 for record in participants),
        trials=trials.count,
        trials_kept=int(trials.kept.sum()),
        trials_ended_early=int((tally.pieces.after_end.any(axis=1) & trials.kept).sum()),
        track_loss=loss.of_kept,
    )
    unseen = sorted(set(roles) - {point.area for point in means if point.mean and point.mean > 0})
    result = FixationsResult(
        summary=summary,
        ledger=ledger.row_ledger(trials, tally, in_area, complete, passing),
        exclusions=ledger.exclusions(trials),
        trials=ledger.trial_records(trials, line.onset, loss),
        participants=participants,
        curves=means,
        warnings=[*trials.notices, *_notices(request, summary, grid, int((~complete).sum()), unseen)],
    )
    return Outcome(result, dataset=curves)


def _notices(
    request: FixationsRequest, summary: Summary, grid: Grid, incomplete: int, unseen: list[str]
) -> Iterator[Notice]:
    if incomplete:
        yield Notice(code="rows_dropped", message=f"Rows with no participant, trial or time: {incomplete:,}.")
    if excluded := summary.trials - summary.trials_kept:
        message = f"{excluded:,} of {summary.trials:,} trials are excluded. `exclusions` gives the reason for each."
        yield Notice(code="trials_excluded", message=message)
    if summary.trials_ended_early and request.after_end == "drop":
        message = (
            f"{summary.trials_ended_early:,} of {summary.trials_kept:,} trials end before the window does, so late "
            "bins rest on the slower trials. Shorten the window, or set `after_end`."
        )
        yield Notice(code="trials_ended_early", message=message)
    widths = np.diff(grid.edges)
    if request.window and (short := grid.starts[widths <= grid.width - 1000]).size:
        whole = f"[{grid.starts[0] / 1000:g}, {(grid.starts[-1] + grid.width) / 1000 - 1:g}]"
        message = f"The window covers only part of the bin at {listed(short / 1000)}. {whole} covers whole bins."
        yield Notice(code="partial_bin", message=message)
    if (summary.track_loss or 0) > _HEAVY_LOSS:
        message = f"{summary.track_loss:.0%} of the window is track loss. Check `screen`, and which eye was recorded."
        yield Notice(code="heavy_track_loss", message=message)
    if unseen:
        yield Notice(code="no_looks", message=f"No one looked at {listed(unseen)}. Check the areas.")


def warm() -> None:
    """Nothing here is compiled."""
