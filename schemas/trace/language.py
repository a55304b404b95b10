"""A language: the phonemes that the network knows, and their features."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import polars as pl

from schemas.limits import MAX_TRACE_PHONEMES
from schemas.problems import InputError, quoted
from schemas.table import Floats, Table
from schemas.trace.parameters import DIMENSIONS, LEVELS

SILENCE = "-"
FEATURES = len(DIMENSIONS) * LEVELS
_FIELD = "language"
_SHORTEST, _LONGEST = 0.1, 10.0
_STRONGEST_FEATURE = 100.0

# McClelland & Elman (1986). Per dimension, the levels that are on: `4` is level 4 at 1, `1:.2` is level 1 at 0.2.
_STANDARD = {
    "p": ("4", "7", "1", "6", "7", "7", "0 1:.2"),
    "b": ("4", "7", "1", "6", "7", "1", "0:.2 1"),
    "t": ("4", "7", "1", "1", "7", "7", "2 3:.2"),
    "d": ("4", "7", "1", "1", "7", "1", "2:.2 3"),
    "k": ("4", "7", "6", "3:.1 4:.3 5 6:.3 7:.1", "7", "7", "4 5:.2"),
    "g": ("4", "7", "6", "3:.1 4:.3 5 6:.3 7:.1", "7", "1", "4:.2 5"),
    "s": ("2", "4", "1", "0 1:.3 2:.1", "3", "7", ""),
    "S": ("2", "4", "2", "2:.1 3:.3 4 5:.3 6:.1", "3", "7", ""),
    "r": ("1", "1", "6:.5 7", "6", "4", "0", ""),
    "l": ("1", "1", "6 7:.5", "4", "4", "0", ""),
    "a": ("0", "0", "6", "5:.1 6:.3 7", "1", "0", ""),
    "i": ("0", "0", "0", "0 1:.3 2:.1", "1", "0", ""),
    "u": ("0", "0", "2", "4:.1 5:.3 6 7:.3", "1", "0", ""),
    "^": ("1", "0", "3", "5:.1 6:.3 7", "1", "0", ""),
    SILENCE: ("8",) * 7,
}


@dataclass(frozen=True, eq=False)
class Language:
    symbols: tuple[str, ...]
    patterns: Floats
    """Phonemes x 63 features, in the order 9 * dimension + level."""
    durations: Floats
    allophones: Floats
    """1 at [p, q] if q is an allophone of p."""

    @cached_property
    def codes(self) -> dict[str, int]:
        return {symbol: code for code, symbol in enumerate(self.symbols)}

    def code_of(self, symbol: str, where: str, field: str) -> int:
        if symbol not in self.codes:
            detail = (
                f"{where} has the unknown phoneme {quoted(symbol)}. The language's phonemes are "
                f"{' '.join(self.symbols)} (letter case matters). Use these, or give a `language` that has it."
            )
            raise InputError("unknown_phoneme", detail, field)
        return self.codes[symbol]


def texts(table: Table, name: str, field: str) -> list[str]:
    """Return a column as trimmed text, which is empty where a cell or the whole column is missing."""
    if not table.has(name):
        return [""] * table.rows
    return table.column(name, field).cast(pl.String).str.strip_chars().fill_null("").to_list()


@cache
def standard_language() -> Language:
    patterns = np.array([_from_levels(symbol, cells) for symbol, cells in _STANDARD.items()])
    return Language(tuple(_STANDARD), patterns, np.ones(len(patterns)), np.zeros((len(patterns),) * 2))


def read_language(table: Table) -> Language:
    """Read `symbol`, then `features` or a column per dimension, and optionally `duration` and `allophones`."""
    if not 0 < table.rows <= MAX_TRACE_PHONEMES:
        raise _invalid(f"A language has 1 to {MAX_TRACE_PHONEMES} phonemes, one per row, but this has {table.rows:,}.")
    symbols = _symbols(table)
    if table.has(DIMENSIONS[0]):
        columns = [texts(table, table.resolve(name, _FIELD), _FIELD) for name in DIMENSIONS]
        patterns = [_from_levels(symbol, cells) for symbol, *cells in zip(symbols, *columns, strict=True)]
    else:
        patterns = list(map(feature_values, symbols, texts(table, table.resolve("features", _FIELD), _FIELD)))
    language = Language(symbols, np.array(patterns), _durations(table, symbols), np.zeros((table.rows,) * 2))
    for code, allophones in enumerate(texts(table, "allophones", _FIELD)):
        for symbol in "".join(allophones.split()):
            language.allophones[code, language.code_of(symbol, f"`allophones` of {quoted(symbols[code])}", _FIELD)] = 1
    return language


def feature_values(symbol: str, text: str) -> Floats:
    parts = text.split(maxsplit=10 * FEATURES)
    if len(parts) != FEATURES:
        raise _invalid(
            f"The phoneme {quoted(symbol)} has {len(parts)} features. Give {FEATURES}, separated by spaces: "
            f"{LEVELS} levels for each of {len(DIMENSIONS)} dimensions."
        )
    return np.array([_strength(symbol, part) for part in parts])


def check_symbol(symbol: str) -> None:
    if len(symbol) != 1 or symbol in "{}":
        raise _invalid(f"The phoneme symbol {quoted(symbol)} must be one character, and not a brace. Rename it.")


def _symbols(table: Table) -> tuple[str, ...]:
    symbols = texts(table, table.resolve("symbol", _FIELD), _FIELD)
    for symbol in symbols:
        check_symbol(symbol)
        if symbols.count(symbol) > 1:
            raise _invalid(f"The phoneme {quoted(symbol)} is defined more than once. Keep one row for it.")
    return tuple(symbols)


def _durations(table: Table, symbols: Sequence[str]) -> Floats:
    if not table.has("duration"):
        return np.ones(table.rows)
    durations = np.nan_to_num(table.numbers("duration", _FIELD), nan=1.0)
    for symbol, duration in zip(symbols, durations, strict=True):
        if not _SHORTEST <= duration <= _LONGEST:
            raise _invalid(
                f"The phoneme {quoted(symbol)} has the duration {duration:g}. "
                f"Give a multiple of the usual length, from {_SHORTEST:g} to {_LONGEST:g}."
            )
    return durations


def _from_levels(symbol: str, cells: Sequence[str]) -> Floats:
    pattern = np.zeros((len(DIMENSIONS), LEVELS))
    for dimension, cell in enumerate(cells):
        for part in [] if cell.casefold() == "none" else cell.split():
            level, _, strength = part.partition(":")
            if level.removesuffix(".0") not in map(str, range(LEVELS)):
                raise _invalid(
                    f"The phoneme {quoted(symbol)} has {quoted(part)} under {DIMENSIONS[dimension]}. "
                    "Give levels from 0 to 8, each with an optional strength, as in '0 1:0.2'."
                )
            pattern[dimension, int(level[0])] = _strength(symbol, strength or "1")
    return pattern.ravel()


def _strength(symbol: str, text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not abs(value) <= _STRONGEST_FEATURE:
        raise _invalid(f"The phoneme {quoted(symbol)} has the feature value {quoted(text)}. Give a number such as 0.2.")
    return value


def _invalid(detail: str) -> InputError:
    return InputError("invalid_language", detail, _FIELD)
