"""The request and result of `trace`."""

from typing import Annotated, Any

from pydantic import ConfigDict, Field

from schemas.base import Record
from schemas.limits import MAX_TRACE_PHONEMES, MAX_TRACE_REPORTED
from schemas.table import Tables
from schemas.trace.experiment import Experiment, prepare, refuse_reserved, require_within
from schemas.trace.specs import SimulationResult, Text, TimedRequest
from schemas.trace.workload import MOST_ACTIVE, QUICK_UPDATES, check_simulations

_COLUMNS = ("trial", "input", "word", "role", "position", "phoneme", "cycle", "time", "activation", "probability")
_QUICK_REPORTED = 300_000
_EXAMPLE: dict[str, Any] = {
    "trials": [{"input": "-beaker-", "display": ["beaker", "beetle", "speaker", "carrot"]}],
    "phonemes": ["b", "p"],
}


class TraceRequest(TimedRequest):
    """Simulate spoken word recognition with TRACE (McClelland & Elman 1986)."""

    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    phonemes: Annotated[list[Text], Field(max_length=MAX_TRACE_PHONEMES)] = []
    """The phonemes to report."""

    def check(self, tables: Tables) -> None:
        experiment = prepare(self, tables)
        refuse_reserved(experiment.factors, _COLUMNS)
        for symbol in self.phonemes:
            experiment.language.code_of(symbol, "`phonemes`", "phonemes")
        fix = "Report fewer words, phonemes or cycles, or split the trials among several requests."
        require_within(self._reported(experiment), MAX_TRACE_REPORTED, "Reported series x cycles", fix, "trials")
        check_simulations(experiment, [self.parameters])

    def is_quick(self, tables: Tables) -> bool:
        experiment = prepare(self, tables)
        updates = check_simulations(experiment, [self.parameters])
        return updates < QUICK_UPDATES and self._reported(experiment) < _QUICK_REPORTED

    def _reported(self, experiment: Experiment) -> int:
        series = sum((len(stimulus.names) or MOST_ACTIVE) + len(self.phonemes) for stimulus in experiment.stimuli)
        return series * experiment.cycles


class TrialSummary(Record):
    trial: int
    """Counted from 0."""
    input: str
    """The phonemes that were heard."""
    target: str | None
    labels: dict[str, str]
    feature_slices: int
    runaway_cycle: int | None
    """The first cycle at which word activation ran away, if it did."""


class Series(Record):
    trial: int
    slice: int | None
    """The slice that was read; null for `average` and `max_ad_hoc`."""
    activation: list[float]
    """One value per cycle, from the initial state."""
    probability: list[float]


class WordSeries(Series):
    word: str
    """As the display named it."""
    phonology: str
    position: int
    """Its place in the display, where 0 is the target; or its rank, if no display was given."""


class PhonemeSeries(Series):
    phoneme: str


class TraceResult(SimulationResult):
    trials: list[TrialSummary]
    words: list[WordSeries]
    phonemes: list[PhonemeSeries]
    ms_per_cycle: float
    delay_ms: float
    """The dataset's `time` is delay_ms + ms_per_cycle * cycle."""
    dataset: str | None = None
    """`words` and `phonemes` with one row per cycle and a column per label, ready for `gca`."""
