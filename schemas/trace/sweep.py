"""The request and result of `trace-sweep`."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import ConfigDict, Field

from schemas.base import ColumnName, Record, Spec
from schemas.gca.terms import MAX_ORDER
from schemas.limits import MAX_TRACE_CYCLES, MAX_TRACE_PHONEMES, MAX_TRACE_REPORTED, MAX_TRACE_STEPS
from schemas.problems import InputError, quoted
from schemas.table import Mask, Tables
from schemas.trace.experiment import Experiment, prepare, refuse_reserved, require_displays, require_within
from schemas.trace.parameters import VARIABLE, Parameters, check_variable
from schemas.trace.specs import Label, Labels, SimulationResult, Text, TimedRequest
from schemas.trace.workload import QUICK_UPDATES, check_simulations

_COLUMNS = ("parameter", "step", "value", "individual", "cycle", "time", "probability")
_MOST_EFFECTS = 10
_EXAMPLE: dict[str, Any] = {
    "design": {"seed": 1},
    "parameters": {"frequency": {"phoneme_word": 0.13}},
    "vary": [
        {"parameter": "luce_k", "from": 2, "to": 12, "steps": 5},
        {"parameter": "frequency.phoneme_word", "from": 0.03, "to": 0.23, "steps": 5},
    ],
    "window": [30, 60],
    "effects": [{"factor": "cohort", "a": "small", "b": "large"}, {"factor": "frequency", "a": "high", "b": "low"}],
}

Cycle = Annotated[int, Field(ge=0, lt=MAX_TRACE_CYCLES)]


class Variation(Spec):
    model_config = ConfigDict(serialize_by_alias=True)

    parameter: ColumnName
    """`luce_k`, or a dotted name in `parameters` such as `alpha.phoneme_word`."""
    start: Annotated[float, Field(alias="from", ge=-1e6, le=1e6)]
    to: Annotated[float, Field(ge=-1e6, le=1e6)]
    steps: Annotated[int, Field(ge=2, le=MAX_TRACE_STEPS)] = 15
    """Equal steps, both ends included. Each is one simulated individual."""


class Effect(Spec):
    """The mean target probability of the trials labelled `a`, minus that of those labelled `b`."""

    factor: ColumnName
    a: Label
    b: Label
    within: Labels = {}
    """Use only the trials with these labels."""
    name: ColumnName | None = None
    """What the result calls it. By default its factor."""

    @property
    def title(self) -> str:
        return self.name or self.factor


@dataclass(frozen=True)
class Individual:
    parameter: str
    step: int
    value: float
    parameters: Parameters
    luce_k: float


class SweepRequest(TimedRequest):
    """Vary TRACE's parameters one at a time, as Mirman, Dixon & Magnuson (2008) did to model individuals."""

    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    vary: Annotated[list[Variation], Field(min_length=1, max_length=len(VARIABLE))]
    """Each is varied alone, with every other parameter as the request sets it."""
    window: tuple[Cycle, Cycle] | None = None
    """The first and last cycle of the effects and growth curves. By default every cycle."""
    effects: Annotated[list[Effect], Field(max_length=_MOST_EFFECTS)] = []
    order: Annotated[int, Field(ge=0, le=MAX_ORDER)] = 3
    """The highest orthogonal time term of the growth curves."""
    phonemes: Annotated[list[Text], Field(max_length=MAX_TRACE_PHONEMES)] = []
    """Phonemes whose curves to report for each individual, averaged over the trials."""

    def check(self, tables: Tables) -> None:
        experiment = prepare(self, tables)
        require_displays(experiment)
        refuse_reserved(experiment.factors, _COLUMNS)
        for symbol in self.phonemes:
            experiment.language.code_of(symbol, "`phonemes`", "phonemes")
        self.cycles_in_window(experiment)
        self.contrasts(experiment)
        series = len(cells(experiment)) + 2 * len(self.effects) + 2 * len(self.phonemes) + 1
        reported = sum(variation.steps for variation in self.vary) * series * experiment.cycles
        fix = "Use fewer steps or cycles, or leave out labels that differ from trial to trial."
        require_within(reported, MAX_TRACE_REPORTED, "Steps x conditions x cycles", fix, "vary")
        self._updates(experiment)

    def is_quick(self, tables: Tables) -> bool:
        return self._updates(prepare(self, tables)) < QUICK_UPDATES

    def _updates(self, experiment: Experiment) -> float:
        return check_simulations(experiment, [individual.parameters for individual in self.individuals()], "vary")

    def individuals(self) -> list[Individual]:
        individuals: list[Individual] = []
        for place, variation in enumerate(self.vary):
            name, field = variation.parameter, f"vary.{place}"
            check_variable(name, f"{field}.parameter")
            if any(name == earlier.parameter for earlier in self.vary[:place]):
                raise InputError("repeated_parameter", f"{quoted(name)} is varied twice. Give it one range.", field)
            for step, exact in enumerate(np.linspace(variation.start, variation.to, variation.steps)):
                value = float(f"{exact:.14g}")  # so that a step meant to be whole, or the default, is exactly that
                individuals.append(Individual(name, step, value, *self.varied(name, value, field)))
        return individuals

    def cycles_in_window(self, experiment: Experiment) -> slice:
        first, last = self.window or (0, experiment.cycles - 1)
        if not first <= last < experiment.cycles:
            detail = f"The window is in cycles, and must run forwards within 0 to {experiment.cycles - 1}."
            raise InputError("invalid_window", f"{detail} Change it, or raise `cycles`.", "window")
        return slice(first, last + 1)

    def contrasts(self, experiment: Experiment) -> list[tuple[Mask, Mask]]:
        """Mark the trials on the two sides of each effect."""
        sides = []
        for place, effect in enumerate(self.effects):
            field = f"effects.{place}"
            if any(effect.title == earlier.title for earlier in self.effects[:place]):
                detail = f"Two effects are called {quoted(effect.title)}. Give each its own `name`."
                raise InputError("repeated_effect", detail, field)
            a, b = (_marked(experiment, {**effect.within, effect.factor: side}, field) for side in (effect.a, effect.b))
            if not (a.any() and b.any()) or (a == b).all():
                detail = f"The effect {quoted(effect.title)} needs trials at each of two different levels."
                raise InputError("empty_effect", f"{detail} Check `a`, `b` and `within`.", field)
            sides.append((a, b))
        return sides


def _marked(experiment: Experiment, labels: dict[str, Label], field: str) -> Mask:
    marked = np.ones(len(experiment.stimuli), dtype=np.bool_)
    for name, level in labels.items():
        factor = experiment.factor(name, field)
        marked &= factor.codes == factor.code_of(level, field)
    return marked


def cells(experiment: Experiment) -> dict[tuple[str | None, ...], list[int]]:
    """Return the trials with each combination of labels."""
    found: dict[tuple[str | None, ...], list[int]] = {}
    factors = experiment.factors
    for trial, stimulus in enumerate(experiment.stimuli):
        found.setdefault(tuple(map(stimulus.labels.get, factors)), []).append(trial)
    return found


class Step(Record):
    """One simulated individual."""

    parameter: str
    step: int
    """Counted from 0."""
    value: float


class IndividualSummary(Step):
    mean_probability: float
    """Of the target, over all trials and the window."""
    runaway_trials: int


class EffectSizes(Record):
    parameter: str
    name: str
    factor: str
    a: str
    b: str
    values: list[float]
    """The parameter at each step."""
    sizes: list[float]
    sd: float
    """Of the sizes, across steps."""


class Correlation(Record):
    """Across the steps of one parameter. Smooth curves correlate near 1 or -1, so read the sign."""

    parameter: str
    a: str
    b: str
    r: float | None
    """Null if either does not vary."""
    n: int


class EffectCorrelation(Correlation):
    sd_ratio: float | None
    """How much more effect a varies than effect b."""


class ShapeChange(Record):
    """How far a parameter moves the target's curve over all trials, within the window."""

    parameter: str
    lowest_mean: float
    highest_mean: float
    widest_gap: float
    """The greatest difference between two individuals at one cycle."""
    shape_sd: float
    """The standard deviation across individuals once each curve's own mean is removed, pooled over cycles."""


class Coefficient(Step):
    effect: str | None
    """Null for the curve over all trials; otherwise the coefficient is of the effect's difference curve."""
    term: str
    estimate: float


class TargetCurve(Step):
    effect: str | None
    level: str | None
    """One side of the effect. Both are null for the curve over all trials."""
    probability: list[float]
    """One value per cycle."""


class PhonemeCurve(Step):
    phoneme: str
    activation: list[float]
    probability: list[float]


class SweepResult(SimulationResult):
    individuals: list[IndividualSummary]
    effects: list[EffectSizes]
    correlations: list[EffectCorrelation]
    """Between the sizes of every ordered pair of effects."""
    shapes: list[ShapeChange]
    coefficients: list[Coefficient]
    participant_correlations: list[Correlation]
    """Between the time terms of the overall curve, named as in `individual-differences`."""
    effect_correlations: list[Correlation]
    """Between the effects' time terms, named as in `individual-differences`: `cohort:intercept`."""
    shape_correlations: list[Correlation]
    """Between each effect's size (a) and each time term of the overall curve (b)."""
    curves: list[TargetCurve]
    phonemes: list[PhonemeCurve]
    window: tuple[int, int]
    ms_per_cycle: float
    delay_ms: float
    dataset: str | None = None
    """Target probability by individual, combination of labels and cycle, ready for `gca`."""
