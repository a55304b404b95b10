"""The parameters of the TRACE network, with the defaults of McClelland & Elman (1986) as jTRACE has them."""

from collections.abc import Iterator
from functools import reduce
from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, ValidationError, model_validator

from schemas.base import Spec
from schemas.limits import MAX_TRACE_SLICES
from schemas.problems import InputError, quoted, suggestion

DIMENSIONS = ("power", "vocalic", "diffuse", "acute", "consonantal", "voiced", "burst")
LEVELS = 9

Rate = Annotated[float, Field(ge=0, le=1000)]
Activation = Annotated[float, Field(ge=-100, le=100)]
Width = Annotated[int, Field(ge=1, le=100)]
Symbol = Annotated[str, Field(min_length=1, max_length=1)]


class Gains(Spec):
    input_feature: Rate = 1.0
    feature_phoneme: Rate = 0.02
    phoneme_word: Rate = 0.05
    word_phoneme: Rate = 0.03
    """0 turns feedback off."""


class Inhibition(Spec):
    feature: Rate = 0.04
    phoneme: Rate = 0.04
    word: Rate = 0.03


class Decay(Spec):
    feature: Rate = 0.01
    phoneme: Rate = 0.03
    word: Rate = 0.05


class Rest(Spec):
    feature: Activation = -0.1
    phoneme: Activation = -0.1
    word: Activation = -0.01


class Mechanisms(Spec):
    """How frequency or priming acts (Dahan, Magnuson & Tanenhaus 2001). Each is off at 0; they can be combined."""

    resting_level: Rate = 0.0
    """Raises a word's resting level by this times log10(resting_constant + value). Published: 0.06."""
    resting_constant: Rate = 1.0
    phoneme_word: Rate = 0.0
    """s: multiplies a word's connections by 1 + s log10(value). Published: 0.13."""
    post_activation: Rate = 0.0
    """c: multiplies a word's response strength by log10(c + value). Published: 15."""


class Noise(Spec):
    input: Rate = 0.0
    """The standard deviation of noise added once to the input."""
    processing: Rate = 0.0
    """The standard deviation of noise added to every unit's net input in every cycle."""


class Continuum(Spec):
    """Sounds between two phonemes, written in an input as the digits 0 to steps - 1, or `?` for the middle."""

    model_config = ConfigDict(serialize_by_alias=True)

    start: Symbol = Field(alias="from")
    to: Symbol
    steps: Annotated[int, Field(ge=2, le=9)]


class Parameters(Spec):
    alpha: Gains = Gains()
    """Gains between layers."""
    gamma: Inhibition = Inhibition()
    """Inhibition within each layer."""
    decay: Decay = Decay()
    """Decay towards rest."""
    rest: Rest = Rest()
    """Resting activations."""
    min_activation: Activation = -0.3
    max_activation: Activation = 1.0
    feature_slices: Annotated[int, Field(ge=1, le=MAX_TRACE_SLICES)] | None = None
    """The length of the feature layer. By default 99, or more for an input that 99 would cut short."""
    slices_per_phoneme: Width = 3
    """Feature slices per slice of the phoneme and word layers."""
    delta_input: Width = 6
    """Feature slices between input segments."""
    slices_per_cycle: Width = 1
    """Input slices presented in one cycle."""
    spread: Annotated[tuple[Width, ...], Field(min_length=7, max_length=7)] = (6,) * 7
    """The half-width of each feature dimension, in feature slices."""
    continuum: Continuum | None = None
    frequency: Mechanisms = Mechanisms()
    priming: Mechanisms = Mechanisms()
    length_normalization: bool = False
    """Lessens the inhibition on words that are longer than the mean."""
    attention_gain: Rate = 1.0
    """Multiplies the net input to words."""
    attention_bias: Activation = 0.0
    """Subtracted from the net input to words."""
    noise: Noise = Noise()

    @property
    def phoneme_spacing(self) -> int:
        """D: slices of the phoneme layer between a word's phonemes."""
        return self.delta_input // self.slices_per_phoneme

    @property
    def fewest_slices(self) -> int:
        return self.slices_per_phoneme * (2 * self.phoneme_spacing + 4)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.min_activation >= self.max_activation:
            raise ValueError("min_activation must be below max_activation")
        if self.delta_input < self.slices_per_phoneme:
            raise ValueError("delta_input must be at least slices_per_phoneme")
        if self.feature_slices is not None and self.feature_slices < self.fewest_slices:
            raise ValueError(f"feature_slices must be at least {self.fewest_slices} with this spacing, or left out")
        return self

    def value_of(self, name: str) -> Any:
        return reduce(getattr, name.split("."), self)

    def with_value(self, name: str, value: float, field: str) -> "Parameters":
        """Return a copy with one dotted parameter changed. `spread` takes the value in every dimension."""
        values = self.model_dump()
        assign(values, name, [value] * len(DIMENSIONS) if name == "spread" else value)
        try:
            return Parameters.model_validate(values)
        except ValidationError as error:
            detail = f"{quoted(name)} cannot be {value:g}: {error.errors()[0]['msg']}. Change the range or the steps."
            raise InputError("parameter_out_of_range", detail, field) from None


def assign(values: dict[str, Any], name: str, value: object) -> None:
    """Set a dotted name in nested parameters."""
    group, _, leaf = name.rpartition(".")
    (values.setdefault(group, {}) if group else values)[leaf] = value


def _numeric_names() -> Iterator[str]:
    for name, value in Parameters():
        if isinstance(value, Spec):
            yield from (f"{name}.{leaf}" for leaf, _ in value)
        elif name not in ("continuum", "length_normalization"):
            yield name


LUCE_K = "luce_k"
VARIABLE = (LUCE_K, *_numeric_names())


def check_variable(name: str, field: str) -> None:
    if name not in VARIABLE:
        detail = f"{quoted(name)} is not a numeric parameter. {suggestion(name, VARIABLE)}"
        raise InputError("unknown_parameter", detail, field)
