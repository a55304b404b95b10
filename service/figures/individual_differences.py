"""Individual differences: each participant's scores, and how the scores go together."""

from itertools import combinations

import numpy as np

from service.figures import gca
from service.figures.source import Row, Source, column, grouped
from service.figures.style import COLOURS, GREY, MOST_VECTOR_POINTS, Look, NothingToDraw, Sheet, rule, shown

NEEDS = gca.NEEDS

_PANELS_PER_PAGE = 16
_PAIRS_PER_PAGE = 12


def _ranked(sheet: Sheet, rows: list[Row], name: str) -> None:
    scores = grouped(rows, "score")
    chosen = sheet.page(scores, _PANELS_PER_PAGE, "scores")
    for score, axes in zip(chosen, sheet.panels(chosen, 4, share="x"), strict=True):
        estimate, se, own = (column(scores[score], field) for field in ("estimate", "se", "own"))
        order, rank = np.argsort(estimate), np.arange(1, estimate.size + 1)
        look: Look = {"markersize": 2.8, "linestyle": "none", "rasterized": len(rows) > MOST_VECTOR_POINTS}
        (alone,) = axes.plot(rank, own[order], marker="x", color=GREY, markeredgewidth=0.6, **look)
        model = axes.errorbar(rank, estimate[order], se[order], marker="o", color=COLOURS[0], elinewidth=0.6, **look)
        axes.locator_params(axis="x", integer=True)
        if "effect" in rows[0]:
            rule(axes, y=0)
    sheet.key([model, alone], ["Model's estimate ±1 SE", "From the participant's own data"])
    sheet.label("Participants, ranked within each panel", name)


def effect_sizes(sheet: Sheet, source: Source) -> str:
    if not (rows := source.result["effect_sizes"]):
        raise NothingToDraw("No condition varies within participants, so they have no effect sizes.")
    _ranked(sheet, rows, "Effect size")
    pairs = "; ".join(f"{effect}: {a} minus {b}" for effect, a, b in list(grouped(rows, "effect", "a", "b"))[:6])
    return f"Each participant's effect on each time term ({pairs}). The model shrinks its estimates towards the mean."


def parameters(sheet: Sheet, source: Source) -> str:
    _ranked(sheet, source.result["participant_parameters"], "Coefficient")
    return "Each participant's curve parameters, averaged over the within-participant conditions."


def correlations(sheet: Sheet, source: Source) -> str:
    scores = grouped(source.result["effect_sizes"], "score")
    pairs = [(a, b) for a, b in combinations(scores, 2) if scores[a][0]["term"] == scores[b][0]["term"]]
    table, what = "effect_correlations", "effects on the same time term"
    if not pairs:
        scores = grouped(source.result["participant_parameters"], "score")
        pairs, table, what = list(combinations(scores, 2)), "participant_correlations", "curve parameters"
    if not pairs:
        raise NothingToDraw("Each participant has only one score, so there is nothing to correlate.")
    chosen, tests = sheet.page(pairs, _PAIRS_PER_PAGE, "pairs"), grouped(source.result[table], "a", "b")
    values = [tests[pair][0]["r_own"] for pair in chosen]
    titles = ["" if r is None else f"r = {r:.2f}".replace("0.", ".").replace("-", "\N{MINUS SIGN}") for r in values]
    for (a, b), title, axes in zip(chosen, titles, sheet.panels([""] * len(chosen), share=""), strict=True):
        axes.set_title(title, loc="right")
        look: Look = {
            "color": COLOURS[0],
            "alpha": 0.75,
            "rasterized": len(scores[a]) * len(chosen) > MOST_VECTOR_POINTS,
        }
        axes.plot(column(scores[a], "own"), column(scores[b], "own"), "o", markeredgewidth=0, **look)
        axes.set(xlabel=shown(a, 28), ylabel=shown(b, 28))
    return f"Participants' {what}, from their own data and so not shrunk. r is taken within any groups of participants."


FIGURES = {
    "effect_sizes": effect_sizes,
    "correlations": correlations,
    "parameters": parameters,
    "participants": gca.participants,
    "residuals": gca.residuals,
}
