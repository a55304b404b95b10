"""What passes between a worker and its fit process."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from schemas.jobs import Problem
    from store.packing import Packed


@dataclass(frozen=True)
class Assignment:
    job_id: str
    owner: str
    analysis: str
    request: bytes


@dataclass(frozen=True)
class Ready:
    """The process has loaded its first analysis, or the one that the present job needs."""


@dataclass(frozen=True)
class NeedTable:
    """The reply is the dataset's Parquet bytes, empty if it has been deleted."""

    dataset_id: str


@dataclass(frozen=True)
class Advanced:
    progress: float
    step: str


@dataclass(frozen=True)
class Succeeded:
    result: bytes
    dataset: Packed | None
    files: dict[str, bytes]


@dataclass(frozen=True)
class Failed:
    problem: Problem


Report = Ready | NeedTable | Advanced | Succeeded | Failed
