"""The parts of a `fixations` request."""

from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from schemas.base import ColumnName, Spec
from schemas.limits import MAX_AREAS

Label = Annotated[str, Field(min_length=1, max_length=256)]
Moment = Annotated[float, Field(ge=-1e15, le=1e15)]
Share = Annotated[float, Field(ge=0, le=1)]
Columns = ColumnName | Annotated[list[ColumnName], Field(min_length=1, max_length=MAX_AREAS)]


def as_list(names: str | list[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else names or []


class Rectangle(Spec):
    """Holds its lower edges and not its upper ones. An edge is a number, or a column with one value per trial."""

    left: float | ColumnName
    top: float | ColumnName
    right: float | ColumnName
    bottom: float | ColumnName

    @property
    def edges(self) -> dict[str, float | str]:
        return {"left": self.left, "top": self.top, "right": self.right, "bottom": self.bottom}

    @model_validator(mode="after")
    def _has_extent(self) -> Self:
        reversed_sides = isinstance(self.left, float) and isinstance(self.right, float) and self.left > self.right
        if reversed_sides or self.left == self.right or self.top == self.bottom:
            raise ValueError("give the four edges, not a width and height: right above left, and top unlike bottom")
        return self


class Message(Spec):
    """The moment at which the experiment sent a message to the tracker."""

    message: Label
    """The whole message, in any letter case. `*` stands for any text."""
    column: ColumnName = "SAMPLE_MESSAGE"
    """Holds the messages, in the dataset or in `trial_table`. Several in one cell are separated by semicolons."""
    time: ColumnName | None = None
    """Holds each message's time, in the same table. By default a message has the time of its sample."""
    occurrence: Literal["only", "first", "last"] = "only"
    """Which to take where a trial has several. With `only`, such a trial is excluded."""


def _kind(value: Any) -> str:
    if isinstance(value, str):
        return "column"
    return "columns" if isinstance(value, list) else "object" if isinstance(value, dict | Spec) else "number"


def _one_of(expected: str) -> Discriminator:
    """Validate against the one form that was sent, so that a mistake gets one message."""
    return Discriminator(_kind, custom_error_type="wrong_form", custom_error_message=f"Input should be {expected}")


Areas = Annotated[
    Annotated[list[ColumnName], Field(min_length=1, max_length=MAX_AREAS), Tag("columns")]
    | Annotated[ColumnName, Tag("column")]
    | Annotated[dict[Label, Rectangle], Field(min_length=1, max_length=MAX_AREAS), Tag("object")],
    _one_of("a list of true/false columns, a column of labels, or an object of rectangles"),
]
Onset = Annotated[
    Annotated[Moment, Tag("number")] | Annotated[ColumnName, Tag("column")] | Annotated[Message, Tag("object")],
    _one_of("a number, a column or a message"),
]
