"""The list of analyses. Routes, OpenAPI, the command line, CSV export and the workers all read it."""

from dataclasses import dataclass

from schemas.base import AnalysisRequest, AnalysisResult
from schemas.clusters import ClustersRequest, ClustersResult
from schemas.fixations import FixationsRequest, FixationsResult
from schemas.gca.analysis import GcaRequest
from schemas.gca.result import GcaResult
from schemas.individual_differences import IndividualDifferencesRequest, IndividualDifferencesResult
from schemas.mixture import MixtureRequest, MixtureResult
from schemas.trace.fit import FitRequest, FitResult
from schemas.trace.simulation import TraceRequest, TraceResult
from schemas.trace.sweep import SweepRequest, SweepResult


@dataclass(frozen=True)
class Analysis:
    name: str
    request: type[AnalysisRequest]
    result: type[AnalysisResult]
    module: str
    """Has `run(request, tables, progress) -> Outcome` and `warm()`. Only fit processes import it."""


_ALL: list[Analysis] = [
    Analysis("gca", GcaRequest, GcaResult, "workers.gca"),
    Analysis(
        "individual-differences",
        IndividualDifferencesRequest,
        IndividualDifferencesResult,
        "workers.individual_differences",
    ),
    Analysis("fixations", FixationsRequest, FixationsResult, "workers.fixations"),
    Analysis("clusters", ClustersRequest, ClustersResult, "workers.clusters"),
    Analysis("trace", TraceRequest, TraceResult, "workers.trace"),
    Analysis("trace-sweep", SweepRequest, SweepResult, "workers.trace.sweep"),
    Analysis("trace-fit", FitRequest, FitResult, "workers.trace.fit"),
    Analysis("mixture", MixtureRequest, MixtureResult, "workers.mixture"),
]

ANALYSES = {analysis.name: analysis for analysis in _ALL}
