"""The tables of contrasts, with their Bayes factors and how those depend on the prior."""

from collections.abc import Mapping
from typing import Any, Literal

from schemas.mixture.result import ContrastEstimate, EffectEstimate, Sensitivity
from schemas.mixture.weights import Comparisons, Weighted
from schemas.table import Level
from workers.mixture.bayes_factors import ContrastPrior, SavageDickey
from workers.mixture.estimates import summary
from workers.mixture.sampling import Posterior


def contrast_tables(
    posterior: Posterior, comparisons: Comparisons, sds: list[float]
) -> tuple[list[ContrastEstimate], list[EffectEstimate], list[Sensitivity]]:
    sensitivity: list[Sensitivity] = []

    def estimate(contrast: Weighted, label: str, table: Literal["contrasts", "effects"], row: int) -> dict[str, Any]:
        draws = posterior.of(contrast.parameter)[:, contrast.cells] @ contrast.weights
        prior = ContrastPrior.of(contrast.parameter, contrast.weights, posterior.model.design.priors)
        ratio = SavageDickey.of(draws, prior) if posterior.convergence.passed else None
        names: dict[str, Any] = {"parameter": contrast.parameter, "label": label}
        if ratio:
            sensitivity.extend(
                Sensitivity(
                    **names,
                    table=table,
                    row=row,
                    prior_sd=sd,
                    bf10_rescaled=ratio.rescaled(sd),
                    bf10_reweighted=ratio.reweighted(sd),
                )
                for sd in sds
            )
        evidence = {"bf10": ratio and ratio.bf10, "bf_method": ratio and ratio.method, "prior_sd": prior.sd}
        sides = {"a": contrast.a, "b": contrast.b, "p_positive": (draws > 0).mean()}
        return summary(draws) | names | sides | evidence

    contrasts = [
        ContrastEstimate(**estimate(contrast, contrast_label(contrast), "contrasts", row))
        for row, contrast in enumerate(comparisons.contrasts)
    ]
    effects = [
        EffectEstimate(
            **estimate(effect, _effect_label(effect), "effects", row),
            kind="interaction" if len(effect.a) > 1 else "simple" if effect.within else "main",
            term=":".join(effect.a),
            within=effect.within,
        )
        for row, effect in enumerate(comparisons.effects)
    ]
    return contrasts, effects, sensitivity


def contrast_label(contrast: Weighted) -> str:
    common = {name: level for name, level in contrast.a.items() if contrast.b.get(name) == level}
    a, b = (
        ", ".join(str(level) for name, level in side.items() if name not in common) or "all"
        for side in (contrast.a, contrast.b)
    )
    return f"{a} - {b}{_at(common)}"


def _effect_label(effect: Weighted) -> str:
    pairs = [f"{effect.a[name]} - {effect.b[name]}" for name in effect.a]
    return (pairs[0] if len(pairs) == 1 else " x ".join(f"({pair})" for pair in pairs)) + _at(effect.within)


def _at(levels: Mapping[str, Level]) -> str:
    return f" at {', '.join(map(str, levels.values()))}" if levels else ""
