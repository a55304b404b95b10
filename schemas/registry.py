"""The list of analyses. Routes, OpenAPI, the command line, CSV export and the workers all read it."""

from dataclasses import dataclass

from schemas.base import AnalysisRequest, AnalysisResult
from schemas.mixture import MixtureRequest, MixtureResult


@dataclass(frozen=True)
class Analysis:
    name: str
    request: type[AnalysisRequest]
    result: type[AnalysisResult]
    module: str
    """Has `run(request, tables, progress) -> Outcome` and `warm()`. Only fit processes import it."""


_ALL: list[Analysis] = [
    Analysis("mixture", MixtureRequest, MixtureResult, "workers.mixture"),
]

ANALYSES = {analysis.name: analysis for analysis in _ALL}
