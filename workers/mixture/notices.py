"""What a reader should know before trusting a fit."""

from collections.abc import Iterator

import numpy as np

from schemas.base import Notice
from schemas.mixture.request import Plan
from schemas.mixture.result import ModelFit
from schemas.problems import listed, quoted
from schemas.table import Floats
from workers.mixture.contrasts import contrast_label
from workers.mixture.convergence import MAX_RHAT, MIN_ESS
from workers.mixture.loo import HIGH_K, standard_error
from workers.mixture.sampling import Posterior

_LONG_MS, _SHORT_MS = 30_000, 10
_MOST_TIED = 0.2


def about_data(plan: Plan) -> Iterator[Notice]:
    sample, ms = plan.study.sample, plan.study.ms
    if sample.missing:
        message = f"{sample.missing:,} rows lack the outcome or some model's factor, and were left out of every model."
        yield Notice(code="missing_values", message=message)
    if trimmed := sample.trimmed_below + sample.trimmed_above:
        message = (
            f"Trimming left out {trimmed:,} intervals ({trimmed / (trimmed + sample.intervals):.1%}): "
            f"{sample.trimmed_below:,} below the bounds and {sample.trimmed_above:,} above."
        )
        yield Notice(code="trimmed", message=message)
    if long := int((ms > _LONG_MS).sum()):
        message = (
            f"{long:,} intervals exceed {_LONG_MS // 1000} s, the longest {ms.max() / 1000:,.0f} s. They were fitted "
            "as disfluencies, and raise delta and sigma_prime. If they are breaks from the task, set trim.max."
        )
        yield Notice(code="long_intervals", message=message)
    if short := int((ms < _SHORT_MS).sum()):
        message = (
            f"{short:,} intervals are under {_SHORT_MS} ms. The wider, disfluent component takes in such values, which "
            "raises theta and lowers delta. If they are overlapping keys, or in seconds, set trim.min or convert them."
        )
        yield Notice(code="short_intervals", message=message)
    values, counts = np.unique(ms, return_counts=True)
    if (share := counts.max() / len(ms)) > _MOST_TIED and counts.max() > 3:
        message = (
            f"{share:.0%} of the intervals are exactly {values[counts.argmax()]:g} ms, and the fluent component can "
            "collapse onto one value. If they come from a held key or a cap, leave them out with trim or filter."
        )
        yield Notice(code="repeated_value", message=message)


def about_comparisons(plan: Plan) -> Iterator[Notice]:
    if uneven := [contrast_label(contrast) for contrast in plan.comparisons.contrasts if not contrast.balanced]:
        message = (
            f"The two sides of {listed(uneven)} average over different levels of the other factors, because some cells "
            "are empty. The effects table compares only the cells that both sides share."
        )
        yield Notice(code="unbalanced_contrast", message=message)
    if skipped := plan.comparisons.skipped:
        message = f"Some effects of {listed(skipped)} have too many pairs to list by default. Ask for them in effects."
        yield Notice(code="effects_skipped", message=message)


def about_priors(posterior: Posterior) -> Iterator[Notice]:
    priors = posterior.model.design.priors
    for name, centre in {"beta": priors.beta_mean, "theta": priors.theta_mean, "delta": 0}.items():
        if (np.abs(posterior.of(name).mean(axis=0) - centre) > 3 * getattr(priors, f"{name}_sd")).any():
            message = (
                f"An estimate of {name} lies over three prior standard deviations from the prior's centre, and is "
                f"pulled towards it. Check the outcome's unit, or raise priors.{name}_sd."
            )
            yield Notice(code="prior_conflict", message=message)


def about_fit(fit: ModelFit) -> Iterator[Notice]:
    model = f"Model {quoted(fit.name)}"
    if not fit.converged:
        message = (
            f"{model} did not converge in {fit.draws:,} draws a chain: R-hat reaches {fit.max_rhat:.3f} (at most "
            f"{MAX_RHAT} passes), the least ESS is {fit.min_bulk_ess:.0f} (at least {MIN_ESS}), and {fit.divergences} "
            "draws diverged. Do not report it; it gives no Bayes factors. Raise max_draws, use fewer factors, or trim."
        )
        yield Notice(code="not_converged", message=message)
    elif fit.divergences:
        message = f"{model} had {fit.divergences} divergences in {fit.chains * fit.draws:,} draws, few enough to pass."
        yield Notice(code="divergences", message=message)
    if fit.high_pareto_k:
        message = (
            f"{model} has {fit.high_pareto_k} intervals with a Pareto k above {HIGH_K}, so its elpd_loo may be too "
            "high. They are usually extreme values, or come from cells or participants with very few intervals."
        )
        yield Notice(code="high_pareto_k", message=message)


def one_component(gain: Floats) -> Notice:
    message = (
        "The data show only one component: the mixture does not clearly predict better than a single log-normal (elpd "
        f"difference {gain.sum():.1f}, SE {standard_error(gain):.1f}). theta and delta may not describe disfluencies. "
        "Set components to 1, or collect more intervals."
    )
    return Notice(code="one_component", message=message)
