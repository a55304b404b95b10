"""What to bin, and the checks that need no more than a look at the tables."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from schemas.base import AnalysisRequest, ColumnName, TableInput
from schemas.fixations.parts import Areas, Columns, Label, Message, Moment, Onset, Rectangle, Share, as_list
from schemas.limits import MAX_AREAS, MAX_TIME_POINTS
from schemas.problems import InputError, listed, quoted, suggestion
from schemas.table import Level, Table, Tables

CURVE_COLUMNS = ("time", "area", "looks", "total", "proportion")
_LOST_LABELS = ["TrackLoss", "track_loss", "track loss", "blink", "1e8"]
_QUICK_ROWS = 1_000_000
_Milliseconds = Annotated[float, Field(ge=0.001, le=1e9)]
_Pixels = Annotated[float, Field(gt=0)]

_EXAMPLE = {
    "dataset": {
        "Subject": ["s1"] * 6,
        "Trial": [1] * 6,
        "Time": [1000, 1025, 1050, 1075, 1100, 1125],
        "Target": [False, False, None, True, True, True],
        "Competitor": [True, False, None, False, False, False],
    },
    "participant": "Subject",
    "trial": "Trial",
    "time": "Time",
    "areas": ["Target", "Competitor"],
    "onset": 1000,
    "window": [0, 149],
    "bin_ms": 50,
}


class FixationsRequest(AnalysisRequest):
    """Count the looks to each area in time bins, from a sample report or a fixation report."""

    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})  # type: ignore[list-item]

    dataset: TableInput
    """One row per sample, or per fixation."""
    participant: ColumnName
    trial: Columns
    """The column, or columns, that tell one participant's trials apart."""
    time: ColumnName
    """The time of a sample, or the start of a fixation."""
    end: ColumnName | None = None
    """For a fixation report: the last moment of each fixation, inclusive."""
    duration: ColumnName | None = None
    """For a fixation report, instead of `end`."""
    time_unit: Literal["ms", "s", "us"] = "ms"
    """The unit of every time in the tables, and of `onset` and `onset_shift`. Windows and bins are always in ms."""
    clock: Literal["as_recorded", "from_first_sample"] = "as_recorded"
    """With `from_first_sample`, a numeric or column `onset` and `trial_end` count from each trial's first row."""

    areas: Areas
    """A list of true/false columns, the name of one column of labels, or rectangles by name (with `x` and `y`)."""
    labels: Annotated[list[Label | int], Field(min_length=1, max_length=MAX_AREAS)] | None = None
    """Which labels in that column are areas. By default, all that are not in `lost_labels`."""
    x: ColumnName | None = None
    y: ColumnName | None = None
    screen: tuple[_Pixels, _Pixels] | Rectangle | None = None
    """Width and height from a corner at 0, 0, or a rectangle. Needed with `x` and `y`: gaze outside it is lost."""
    track_loss: Columns | None = None
    """True/false columns that mark lost samples, such as a blink flag."""
    lost_labels: Annotated[list[Label], Field(max_length=MAX_AREAS)] = _LOST_LABELS
    """Labels that mean track loss."""
    other_eye: Annotated[dict[ColumnName, ColumnName], Field(max_length=2 * MAX_AREAS)] = {}
    """Maps each gaze column to the other eye's, which is read where the first eye is lost."""

    roles: Annotated[dict[Label, Columns], Field(max_length=MAX_AREAS)] = {}
    """The curves to return. Each names areas, or columns that name an area on each trial. By default, the areas."""
    rest: Label | None = None
    """A further role, for the areas that have no other on a trial."""
    combine: Literal["mean", "sum"] = "mean"
    """For a role with several areas: their average, or looks to any of them."""

    onset: Onset = 0.0
    """Time zero of each trial: a number, a column or a message."""
    onset_shift: Moment | ColumnName = 0.0
    """Added to the onset, such as the word's place in its sound file."""
    window: tuple[Moment, Moment] | None = None
    """The first and last time to count, in ms from the onset, inclusive. By default, everything."""
    bin_ms: _Milliseconds = 50
    """A bin holds its start and not its end, and one starts at the onset."""
    sample_ms: _Milliseconds = 1
    """A fixation report is counted as though sampled this often. `bin_ms` must be a multiple of it."""
    trial_end: ColumnName | None = None
    """When each trial ended, such as the response time. By default, with its last sample or fixation."""
    after_end: Literal["drop", "hold", "target", "elsewhere"] = "drop"
    """An ended trial leaves the counts, or counts as its last look, a look to the first role, or a look to none."""
    denominator: Literal["tracked", "areas", "all"] = "tracked"
    """What `total` counts: tracked samples, samples in any returned area, or all samples."""
    by: Annotated[list[ColumnName], Field(max_length=32)] = []
    """Columns to keep apart, each with one value per trial. Include the trial for trial-level curves."""

    trial_table: TableInput | None = None
    """More columns for each trial. It has the trial columns, and the participant column unless it holds for all."""
    trial_key: Columns | None = None
    """The columns on which to join `trial_table` instead, such as the item."""
    participants: TableInput | None = None
    """More columns for each participant, joined on the participant column."""
    filter: Annotated[
        dict[ColumnName, Annotated[list[Level], Field(min_length=1, max_length=10_000)]], Field(max_length=32)
    ] = {}
    """The values to keep, by column."""
    max_trial_loss: Share | None = None
    """Exclude trials that lose more than this share of the window."""
    max_participant_loss: Share | None = None
    """Exclude participants who lose more than this share, counted before trials are excluded for their own loss."""
    min_trials: Annotated[int, Field(ge=1, le=1_000_000)] = 1
    """Exclude participants who are left with fewer trials."""

    @property
    def has_fixations(self) -> bool:
        return bool(self.end or self.duration)

    def join_columns(self, tables: Tables) -> list[str]:
        """Return the columns on which `trial_table` is joined."""
        shared = [self.participant] if tables["trial_table"].has(self.participant) else []
        return as_list(self.trial_key) or [*shared, *as_list(self.trial)]

    def is_quick(self, tables: Tables) -> bool:
        return tables["dataset"].rows <= _QUICK_ROWS

    def check(self, tables: Tables) -> None:
        for field, broken, detail in self._rules(tables):
            if broken:
                raise InputError("invalid_request", detail, field)
        self._check_columns(tables)
        for field, name in self._trial_columns():
            holder(tables, name, field)
        for name in [self.participant, *self.by]:
            field = "participant" if name == self.participant else "by"
            if tables[holder(tables, name, field)].resolve(name, field) in CURVE_COLUMNS:
                detail = f"The curves have columns named {listed(CURVE_COLUMNS)}. Rename the column {quoted(name)}."
                raise InputError("reserved_name", detail, field)
        if self.is_quick(tables):
            self._check_cells(tables)

    def _rules(self, tables: Tables) -> Iterator[tuple[str, object, str]]:
        """Yield a field, whether it breaks a rule, and the fix."""
        labelled, window = isinstance(self.areas, str), self.window or (0, 0)
        yield "duration", self.end and self.duration, "Give `end` or `duration`, not both."
        starts_fixations = self.time.upper().endswith("FIX_START")
        yield "end", starts_fixations and not self.has_fixations, "For a fixation report give `end` or `duration`."
        yield "y" if self.x else "x", bool(self.x) != bool(self.y), "Give both `x` and `y`."
        yield "x", isinstance(self.areas, dict) and not self.x, "Rectangles need the gaze columns `x` and `y`."
        yield "screen", self.x and not self.screen, "Give `screen`, as in [1024, 768], so that gaze off it is lost."
        yield "screen", self.screen and not self.x, "`screen` needs the gaze columns `x` and `y`."
        yield "labels", self.labels and not labelled, "`labels` applies only where `areas` is one column of labels."
        yield "labels", self.rest and labelled and not self.labels, "With `rest`, list the areas in `labels`."
        yield "rest", self.rest and not self.roles, "`rest` takes the areas that `roles` leaves. Give `roles` too."
        yield "rest", self.rest in self.roles, "Give `rest` a name that is not in `roles`."
        yield "after_end", self.after_end == "target" and not self.roles, "Give `roles`, with the target first."
        yield "window", self.after_end != "drop" and not self.window, "Give the `window` that ended trials are to fill."
        yield "window", window[0] > window[1], "Give the window's first time, then its last."
        too_many = (window[1] - window[0]) / self.bin_ms > MAX_TIME_POINTS
        yield "window", too_many, f"The window holds more than {MAX_TIME_POINTS:,} bins. Narrow it, or raise `bin_ms`."
        uneven = self.has_fixations and round(self.bin_ms * 1000) % round(self.sample_ms * 1000)
        yield "sample_ms", uneven, "`bin_ms` must be a whole multiple of `sample_ms`."
        yield "sample_ms", self.sample_ms != 1 and not self.has_fixations, "`sample_ms` needs `end` or `duration`."
        yield "trial_key", self.trial_key and "trial_table" not in tables, "`trial_key` needs a `trial_table`."
        if isinstance(self.onset, Message) and not self.onset.time:
            untimed = self.has_fixations or holder(tables, self.onset.column, "onset.column") != "dataset"
            yield "onset.time", untimed, "Outside a sample report, name the column with each message's time."
        gaze = [name for _, name in self._gaze_columns()]
        unpaired = self.other_eye and set(self.other_eye) != set(gaze)
        yield "other_eye", unpaired, f"Give the other eye's column for each of {listed(gaze)}, and no more."

    def _gaze_columns(self) -> list[tuple[str, str]]:
        areas = None if isinstance(self.areas, dict) else self.areas
        fields = {"areas": areas, "x": self.x, "y": self.y, "track_loss": self.track_loss}
        return [(field, name) for field, names in fields.items() for name in as_list(names)]

    def _trial_columns(self) -> Iterator[tuple[str, str]]:
        """Yield the field and the name of each column that may come from any of the tables."""
        named: dict[str, object] = {"onset": self.onset, "onset_shift": self.onset_shift, "trial_end": self.trial_end}
        named |= {f"filter.{name}": name for name in self.filter}
        named |= {f"by.{position}": name for position, name in enumerate(self.by)}
        boxes = {f"areas.{name}": box for name, box in self.areas.items()} if isinstance(self.areas, dict) else {}
        if isinstance(self.screen, Rectangle):
            boxes["screen"] = self.screen
        for place, box in boxes.items():
            named |= {f"{place}.{side}": edge for side, edge in box.edges.items()}
        if not isinstance(self.areas, str):
            areas = {name.casefold() for name in self.areas}
            for role, names in self.roles.items():
                yield from ((f"roles.{role}", name) for name in as_list(names) if name.casefold() not in areas)
        yield from ((field, name) for field, name in named.items() if isinstance(name, str))

    def _check_columns(self, tables: Tables) -> None:
        dataset = tables["dataset"]
        for field in ("participant", "trial", "time", "end", "duration"):
            for name in as_list(getattr(self, field)):
                dataset.resolve(name, field)
        for field, name in [*self._gaze_columns(), *(("other_eye", name) for name in self.other_eye.values())]:
            dataset.resolve(name, field)
        if isinstance(self.areas, list) and len({dataset.resolve(n, "areas") for n in self.areas}) < len(self.areas):
            raise InputError("invalid_request", "Name each area once.", "areas")
        if "participants" in tables:
            tables["participants"].resolve(self.participant, "participants")
        for name in self.join_columns(tables) if "trial_table" in tables else []:
            dataset.resolve(name, "trial_key")
            tables["trial_table"].resolve(name, "trial_table")
        if isinstance(self.onset, Message):
            table = tables[holder(tables, self.onset.column, "onset.column")]
            table.resolve(self.onset.time or self.time, "onset.time")

    def _check_cells(self, tables: Tables) -> None:
        for field in ("time", "end", "duration", "x", "y"):
            if name := getattr(self, field):
                tables["dataset"].numbers(name, field)
        for name, values in self.filter.items():
            tables[holder(tables, name, "filter")].select({name: values}, "filter")


def check_areas_apart(table: Table, used: Iterable[str]) -> None:
    """Refuse to pool the areas of binned curves by oversight. `used` are the columns that a request names."""
    if set(CURVE_COLUMNS) <= set(table.names) and not any(name.strip().casefold() == "area" for name in used):
        areas = table.factor("area", "dataset").levels
        if len(areas) > 1:
            detail = (
                f"The table has curves for {listed(areas)}. Choose with `filter` on `area`, or make it a condition."
            )
            raise InputError("areas_pooled", detail, "filter")


def holder(tables: Tables, name: str, field: str) -> str:
    """Return the field of the first table that has a column."""
    for key in ("dataset", "trial_table", "participants"):
        if key in tables and tables[key].has(name):
            return key
    hint = suggestion(name, [column for table in tables.values() for column in table.names])
    raise InputError("unknown_column", f"No table has a column {quoted(name)}. {hint}", field)
