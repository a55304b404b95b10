"""An input string as segments in time."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from schemas.problems import InputError, quoted
from schemas.table import Floats
from schemas.trace.language import Language
from schemas.trace.parameters import Parameters

USUAL_SLICES = 99
_TOKEN = re.compile(r"\{(.)([0-9])(.)\}|.", re.DOTALL)


@dataclass(frozen=True)
class Segment:
    """A triangle of features around a centre. Only the slices from `first` up to `stop` are sounded."""

    pattern: Floats
    duration: float
    centre: int
    first: int
    stop: int
    place: int
    """The centre of its token, which is not heard at all if this lies beyond the feature layer."""
    character: int
    """Where its token starts in the input."""


def read_segments(text: str, language: Language, parameters: Parameters, field: str) -> list[Segment]:
    segments: list[Segment] = []
    place = parameters.delta_input
    for token in _TOKEN.finditer(text):
        if token[2]:
            segments.extend(_splice(token, place, language, parameters, field))
            place += parameters.delta_input
            continue
        pattern, duration = _sound(token[0], text, language, parameters, field)
        reach = math.floor(max(parameters.spread) * duration)
        segments.append(Segment(pattern, duration, place, place - reach + 1, place + reach, place, token.start()))
        place += math.floor(parameters.delta_input * duration + 0.5)
    return segments


def _sound(symbol: str, text: str, language: Language, parameters: Parameters, field: str) -> tuple[Floats, float]:
    if symbol in "{}":
        detail = f"The input {quoted(text)} has a malformed splice. Write two phonemes around a digit, as in {{b3p}}."
        raise InputError("invalid_input", detail, field)
    if symbol in language.codes or symbol not in "?0123456789":
        code = language.code_of(symbol, f"The input {quoted(text)}", field)
        return language.patterns[code], float(language.durations[code])
    continuum = parameters.continuum
    if continuum is None or (step := continuum.steps // 2 if symbol == "?" else int(symbol)) >= continuum.steps:
        fix = f"Its steps run from 0 to {continuum.steps - 1}." if continuum else "Set `parameters.continuum`."
        detail = f"The input {quoted(text)} has {quoted(symbol)}, which is no phoneme or step of a continuum. {fix}"
        raise InputError("unknown_phoneme", detail, field)
    start, end = language.codes[continuum.start], language.codes[continuum.to]
    patterns, (first, last) = language.patterns, language.durations[[start, end]].tolist()
    pattern = patterns[start] + step * (patterns[end] - patterns[start]) / (continuum.steps - 1)
    return pattern, first + step * (last - first) / (continuum.steps - 1)


def _splice(
    token: re.Match[str], place: int, language: Language, parameters: Parameters, field: str
) -> Iterator[Segment]:
    codes = [language.code_of(token[group], f"The splice {quoted(token[0])}", field) for group in (1, 3)]
    durations = language.durations[codes].tolist()
    before, after = (math.ceil(duration * max(parameters.spread)) for duration in durations)
    start = place - before
    switch = start + int(token[2])
    spans = ((place, start, switch), (start + after, switch, start + 2 * after))
    for code, duration, span in zip(codes, durations, spans, strict=True):
        yield Segment(language.patterns[code], duration, *span, place, token.start())


def extent(segments: Sequence[Segment]) -> int:
    """Return how many feature slices hold the whole input."""
    return max(max(segment.stop, segment.place + 1) for segment in segments)


def feature_slices(segments: Sequence[Segment], parameters: Parameters) -> int:
    """Return F. An enlarged network keeps room for two more segments, away from its edge."""
    if parameters.feature_slices is not None:
        return parameters.feature_slices
    needed = max(extent(segments), parameters.fewest_slices)
    if needed <= USUAL_SLICES:
        return USUAL_SLICES
    width = parameters.slices_per_phoneme
    return width * math.ceil((needed + 2 * parameters.delta_input) / width)
