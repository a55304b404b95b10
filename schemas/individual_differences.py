"""The `individual-differences` request and result."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import ConfigDict, Field

from schemas.base import ColumnName, Record, TableInput
from schemas.gca.analysis import is_quick_fit
from schemas.gca.example import EXAMPLE_DESIGN
from schemas.gca.request import DesignFields
from schemas.gca.result import Calibrated, ModelResult
from schemas.gca.study import Study, prepare
from schemas.limits import MAX_PERMUTATIONS
from schemas.problems import InputError, listed, quoted
from schemas.table import Factor, Floats, Ints, Level, Mask, Table, Tables

FEWEST_CONTROLS = 3
_MOST_QUICK_SIMULATIONS = 5_000


@dataclass(frozen=True)
class People:
    """What the request says about each participant, in the order of the participant factor's levels."""

    measures: dict[str, Floats]
    cases: list[int]
    controls: Mask


class IndividualDifferencesRequest(DesignFields):
    """Each participant's curve parameters and effect sizes from a growth curve model, and how they relate."""

    model_config = ConfigDict(json_schema_extra={"examples": [EXAMPLE_DESIGN | {"cases": ["s6"]}]})

    measures: Annotated[list[ColumnName], Field(max_length=100)] = []
    """Numeric columns with one value per participant, such as a vocabulary score, in `participants` or `dataset`."""
    participants: TableInput | None = None
    """A table with the participant column and the measures."""
    cases: Annotated[list[Level], Field(max_length=1000)] = []
    """Participants to compare, one at a time, with the controls."""
    controls: dict[ColumnName, Annotated[list[Level], Field(min_length=1)]] = {}
    """Which participants are controls, as a filter on `dataset`; by default all but the cases."""
    simulations: Annotated[int, Field(ge=200, le=MAX_PERMUTATIONS)] = 2000
    """Draws from the null, for Appendix A's correlations and the variance ratios."""

    def check(self, tables: Tables) -> None:
        self.people(prepare(self, tables["dataset"]), tables)

    def is_quick(self, tables: Tables) -> bool:
        return self.simulations <= _MOST_QUICK_SIMULATIONS and is_quick_fit(self, tables)

    def people(self, study: Study, tables: Tables) -> People:
        factor, dataset = study.factors[self.participant or ""], tables["dataset"]
        if self.participants is not None and not self.measures:
            raise InputError(
                "inconsistent_request", "Name the columns of `participants` to use in `measures`.", "measures"
            )
        if self.controls and not self.cases:
            raise InputError("inconsistent_request", "Name the participants to compare with the controls.", "cases")
        sources = [tables[field] for field in ("participants", "dataset") if field in tables]
        measures = {
            name: _measure(next((table for table in sources if table.has(name)), sources[0]), name, factor)
            for name in self.measures
        }
        cases = list(dict.fromkeys(factor.code_of(case, "cases") for case in self.cases))
        person = (
            _person_of_rows(dataset, factor)[dataset.select(self.controls, "controls")] if cases else np.zeros(0, int)
        )
        controls = np.isin(np.arange(len(factor.levels)), np.setdiff1d(person, cases))
        if cases and controls.sum() < FEWEST_CONTROLS:
            detail = f"Comparing a case needs at least {FEWEST_CONTROLS} controls, and there are {controls.sum()}."
            raise InputError("too_few_controls", detail, "controls")
        return People(measures, cases, controls)


def _person_of_rows(table: Table, people: Factor) -> Ints:
    """Return each row's participant among those in the model, or -1."""
    listed_here = table.factor(people.name, "participant")
    codes = np.full(len(listed_here.levels) + 1, -1)
    exact = {level: code for code, level in enumerate(listed_here.levels)}
    # Leave alone the ids that match exactly, so that 1.1 never takes the rows of 1.10.
    spare = Factor(people.name, codes, tuple(sorted(exact.keys() - set(people.levels))))
    for person, level in enumerate(people.levels):
        try:
            codes[exact[level if level in exact else spare.levels[spare.code_of(level, "participants")]]] = person
        except InputError:
            continue
    return np.asarray(codes[listed_here.codes])


def _measure(table: Table, name: str, people: Factor) -> Floats:
    values, person = table.numbers(name, "measures"), _person_of_rows(table, people)
    known = (person >= 0) & ~np.isnan(values)
    if not known.any():
        detail = f"No participant has a value of {quoted(name)}. The dataset calls them {listed(people.levels)}."
        raise InputError("no_rows", detail, "measures")
    measure = np.full(len(people.levels), np.nan)
    measure[person[known]] = values[known]
    if (differs := known & (measure[person] != values)).any():
        who = quoted(people.levels[person[differs.argmax()]])
        raise InputError(
            "not_a_measure", f"Participant {who} has several values of {quoted(name)}. Give one each.", "measures"
        )
    return measure


class Score(Record):
    participant: str
    score: str
    """`linear` for a curve parameter, `Cohort:linear` for an effect."""
    term: str
    estimate: float | None
    """The model's estimate, which a random effect shrinks towards the mean."""
    se: float | None
    """Given the model, which counts slow trial noise as part of the participant's curve."""
    own: float | None
    """From the participant's own rows, not shrunk."""
    own_se: float | None
    """From how much replicates disagree, so it includes that noise."""


class EffectSize(Score):
    """Level a minus level b."""

    effect: str
    a: str
    b: str


class Correlation(Calibrated):
    a: str
    b: str
    r: float | None
    n: int
    p_pearson: float | None
    """The paper's test, which treats the n pairs as independent and free of shared noise."""


class ScoreCorrelation(Correlation):
    """`r` is between the model's estimates, as in the paper."""

    r_own: float | None
    """Between the scores that are not shrunk."""


class ResidualCorrelation(Correlation):
    null_mean: float | None
    """The mean r when there is nothing to find; far from 0, because the two sides share residuals."""


class MeasureCorrelation(Calibrated):
    """Between a score that is not shrunk (a) and a measure (b), within any between-participant groups."""

    a: str
    b: str
    r: float | None
    n: int
    lower: float | None
    upper: float | None
    p_holm: float | None
    """Adjusted for the other scores that this measure was correlated with."""


class Reliability(Record):
    score: str
    reliability: float | None
    """Cronbach's alpha over the replicates."""
    lower: float | None
    """Feldt's 95% interval."""
    upper: float | None
    replicates: int
    method: str
    model_reliability: float | None
    """What the model implies. Slow trial noise inflates it, so read it as a ceiling."""


class VarianceRatio(Calibrated):
    """The variance of the participant-by-cell residuals at level a, over that at level b."""

    effect: str
    term: str
    a: str
    b: str
    variance_a: float | None
    variance_b: float | None
    f: float | None
    df_a: int
    df_b: int
    p_f: float | None
    """The paper's F test, two-sided here. It treats the residuals as independent."""


class SingleCase(Record):
    """Crawford & Howell's (1998) test."""

    participant: str
    score: str
    own: float | None
    control_mean: float | None
    control_sd: float | None
    n_controls: int
    z: float | None
    t: float | None
    df: int
    p: float | None
    """Two-sided."""
    p_holm: float | None
    """Adjusted for this participant's other scores."""
    percent_below: float | None
    """The estimated share of the control population with a lower score."""


class IndividualDifferencesResult(ModelResult):
    participant_parameters: list[Score]
    """Each participant's curve, averaged over the within-participant conditions."""
    effect_sizes: list[EffectSize]
    effect_correlations: list[ScoreCorrelation]
    """Whether people with a large effect of one kind have a large effect of another."""
    participant_correlations: list[ScoreCorrelation]
    """The paper's Table 4."""
    appendix_a_correlations: list[ResidualCorrelation]
    """The paper's Table 5."""
    variance_ratios: list[VarianceRatio]
    reliability: list[Reliability]
    measure_correlations: list[MeasureCorrelation]
    single_cases: list[SingleCase]
