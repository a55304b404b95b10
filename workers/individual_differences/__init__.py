"""Individual differences from a growth curve model (Mirman, Dixon & Magnuson 2008, and beyond)."""

import numpy as np

from schemas.base import Notice
from schemas.gca.example import EXAMPLE_DESIGN, example_tables
from schemas.gca.study import prepare
from schemas.individual_differences import IndividualDifferencesRequest, IndividualDifferencesResult, People
from schemas.problems import listed, quoted
from schemas.table import Tables
from workers.analysis import Outcome, Progress
from workers.gca import curves, warm_logistic
from workers.gca.fitting import Variants, fit
from workers.gca.inference import Inference, Population
from workers.gca.model import models_of
from workers.individual_differences import correlations, residuals
from workers.individual_differences.scores import Individuals
from workers.individual_differences.tables import reliability_row, score_rows, single_cases


def run(
    request: IndividualDifferencesRequest, tables: Tables, progress: Progress
) -> Outcome[IndividualDifferencesResult]:
    study = prepare(request, tables["dataset"])
    given, (model,) = request.people(study, tables), models_of(study)
    population = Population(model)
    fitted = fit(model, Variants(model, request.reml), progress, 0.6)

    progress(0.6, "correlating")
    people = Individuals(fitted, Inference.of(population, fitted))
    parameters, effects = people.parameters(), people.effect_sizes()
    groups = population.fixed.at(people.between, people.shape[0])
    rng = np.random.default_rng(request.seed)
    result = {
        "fit": fitted.summary(),
        "samples": population.sampling.records(),
        "participant_parameters": score_rows(people, parameters, groups),
        "effect_sizes": score_rows(people, effects, groups),
        "effect_correlations": correlations.score_correlations(effects, groups),
        "participant_correlations": correlations.score_correlations(parameters, groups),
        "appendix_a_correlations": residuals.appendix_a(people, request.simulations, rng),
        "variance_ratios": residuals.variance_ratios(people, request.simulations, rng),
        "reliability": [reliability_row(score, groups) for score in parameters + effects],
        "measure_correlations": correlations.measure_correlations(parameters + effects, given.measures, groups),
        "single_cases": single_cases(people, parameters + effects, given),
        "warnings": [*study.rows.notices(), *_notices(people, given, bool(fitted.optima.singular[0]))],
    }
    files = curves.ParticipantCurves(fitted, population.sampling, curves.predictions(fitted)).files()
    return Outcome(IndividualDifferencesResult.model_validate(result), study.request, files=files)


def _notices(people: Individuals, given: People, singular: bool) -> list[Notice]:
    notices = []
    if singular:
        message = (
            "The fit is singular, which pushes correlations between its estimates towards -1 or 1. Use r_own and p."
        )
        notices.append(Notice(code="singular_correlations", message=message))
    for name, measure in given.measures.items():
        if lacking := [people.person.levels[i] for i in np.flatnonzero(np.isnan(measure))]:
            notices.append(Notice(code="measure_missing", message=f"There is no {quoted(name)} for {listed(lacking)}."))
    return notices


def warm() -> None:
    warm_logistic()
    run(IndividualDifferencesRequest.model_validate(EXAMPLE_DESIGN), example_tables(), lambda *_: None)
