"""The `trace-sweep` analysis: simulated individuals who differ in one parameter at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, permutations, product
from typing import Any

import numpy as np
import polars as pl

from schemas.gca.terms import term_name
from schemas.problems import listed
from schemas.table import Floats, Ints, Tables
from schemas.trace import sweep
from schemas.trace.experiment import Experiment, prepare
from schemas.trace.parameters import Parameters
from schemas.trace.sweep import Individual, SweepRequest, SweepResult
from workers import trace
from workers.analysis import Outcome, Progress
from workers.gca.basis import orthogonal_basis
from workers.trace.doubts import request_notices, runaway_notice
from workers.trace.listener import Setting, responses
from workers.trace.materials import design_files, lexicon_summary
from workers.trace.series import long_form

_NEGLIGIBLE = 1e-12

warm = trace.warm


@dataclass(frozen=True)
class _Curves:
    """Each array starts with individuals and ends with cycles."""

    by_cell: Floats
    overall: Floats
    sides: Floats
    """Individuals x effects x 2 x cycles."""
    phonemes: Floats
    """Individuals x phonemes x (activation, probability) x cycles."""
    runaways: Ints


@dataclass(frozen=True)
class _Measures:
    """One parameter's steps. Each measure has one value per step."""

    parameter: str
    sizes: dict[str, Floats]
    terms: dict[str, Floats]
    effect_terms: dict[tuple[str, str], Floats]


def run(request: SweepRequest, tables: Tables, progress: Progress) -> Outcome[SweepResult]:
    experiment = prepare(request, tables)
    individuals, window = request.individuals(), request.cycles_in_window(experiment)
    curves = _simulate(request, experiment, individuals, progress)
    warnings = request_notices(experiment, [individual.parameters for individual in individuals])
    if runaways := [individuals[place] for place in np.flatnonzero(curves.runaways)]:
        warnings.append(runaway_notice(f"at {listed(f'{one.parameter} = {one.value:g}' for one in runaways)}"))
    result = SweepResult(
        individuals=[
            sweep.IndividualSummary(**_step(one), mean_probability=curve[window].mean(), runaway_trials=count)
            for one, curve, count in zip(individuals, curves.overall, curves.runaways, strict=True)
        ],
        **_tables(request, individuals, curves, window),
        curves=list(_target_curves(request, individuals, curves)),
        phonemes=[
            sweep.PhonemeCurve(**_step(one), phoneme=symbol, activation=activation, probability=probability)
            for one, series in zip(individuals, curves.phonemes.tolist(), strict=True)
            for symbol, (activation, probability) in zip(dict.fromkeys(request.phonemes), series, strict=True)
        ],
        window=(window.start, window.stop - 1),
        lexicon=lexicon_summary(experiment),
        cycles=experiment.cycles,
        ms_per_cycle=request.ms_per_cycle,
        delay_ms=request.delay_ms,
        warnings=warnings,
    )
    filled = request.model_copy(update={"cycles": experiment.cycles, "window": result.window})
    return Outcome(result, filled, _dataset(request, experiment, individuals, curves), design_files(experiment))


def _simulate(
    request: SweepRequest, experiment: Experiment, individuals: Sequence[Individual], progress: Progress
) -> _Curves:
    sharing: dict[Parameters, list[int]] = {}
    for place, individual in enumerate(individuals):
        sharing.setdefault(individual.parameters, []).append(place)
    settings = [Setting(key, np.array([individuals[i].luce_k for i in places])) for key, places in sharing.items()]
    readers = [np.array(places) for places in sharing.values()]
    cells, symbols = list(sweep.cells(experiment).values()), list(dict.fromkeys(request.phonemes))
    cell_of = {trial: cell for cell, trials in enumerate(cells) for trial in trials}
    sums = np.zeros((len(individuals), len(cells), experiment.cycles))
    phonemes = np.zeros((len(individuals), len(symbols), 2, experiment.cycles))
    runaways = np.zeros(len(individuals), dtype=np.int64)
    for trial, place, response in responses(experiment, settings, symbols, lambda share: progress(share, "Simulating")):
        sums[readers[place], cell_of[trial]] += response.words.probability[:, 0]
        if response.runaway_cycle is not None:
            runaways[readers[place]] += 1
        if response.phonemes:
            phonemes[readers[place], :, 0] += response.phonemes.aligned.activation
            phonemes[readers[place], :, 1] += response.phonemes.probability
    counts, firsts = np.array([len(trials) for trials in cells]), [trials[0] for trials in cells]
    members = np.array(request.contrasts(experiment)).reshape(-1, 2, len(cell_of))[:, :, firsts]
    sides = np.einsum("esc,icn->iesn", members / (members @ counts)[:, :, None], sums)
    return _Curves(sums / counts[:, None], sums.sum(axis=1) / len(cell_of), sides, phonemes / len(cell_of), runaways)


def _step(individual: Individual) -> dict[str, Any]:
    return {"parameter": individual.parameter, "step": individual.step, "value": individual.value}


def _tables(request: SweepRequest, individuals: Sequence[Individual], curves: _Curves, window: slice) -> dict[str, Any]:
    tables: dict[str, list[Any]] = {}
    for parameter, group in groupby(range(len(individuals)), key=lambda place: individuals[place].parameter):
        places = list(group)
        steps = [individuals[place] for place in places]
        overall, sides = curves.overall[places, window], curves.sides[places][..., window]
        measures = _measure(request, parameter, overall, sides[:, :, 0] - sides[:, :, 1])
        found = {
            "effects": _effects(request, steps, measures),
            "shapes": [_shape(parameter, overall)],
            "coefficients": _coefficients(steps, measures),
            **_correlations(measures),
        }
        for name, rows in found.items():
            tables.setdefault(name, []).extend(rows)
    return tables


def _measure(request: SweepRequest, parameter: str, overall: Floats, differences: Floats) -> _Measures:
    """Project each curve onto `gca`'s time terms, which are orthonormal and orthogonal to the intercept."""
    count = overall.shape[1]
    basis = orthogonal_basis(np.arange(count, dtype=np.float64), min(request.order, count - 1))
    weights = {term_name(degree): column for degree, column in enumerate([np.full(count, 1 / count), *basis.T])}
    effects = {effect.title: differences[:, place] for place, effect in enumerate(request.effects)}
    return _Measures(
        parameter,
        sizes={name: curves.mean(axis=1) for name, curves in effects.items()},
        terms={term: overall @ column for term, column in weights.items()},
        effect_terms={(name, term): effects[name] @ weights[term] for name, term in product(effects, weights)},
    )


def _effects(request: SweepRequest, steps: Sequence[Individual], measures: _Measures) -> Iterator[sweep.EffectSizes]:
    values = [individual.value for individual in steps]
    for effect, sizes in zip(request.effects, measures.sizes.values(), strict=True):
        yield sweep.EffectSizes(
            parameter=measures.parameter,
            name=effect.title,
            factor=effect.factor,
            a=str(effect.a),
            b=str(effect.b),
            values=values,
            sizes=sizes.tolist(),
            sd=sizes.std(ddof=1),
        )


def _shape(parameter: str, overall: Floats) -> sweep.ShapeChange:
    means = overall.mean(axis=1)
    return sweep.ShapeChange(
        parameter=parameter,
        lowest_mean=means.min(),
        highest_mean=means.max(),
        widest_gap=np.ptp(overall, axis=0).max(),
        shape_sd=np.sqrt((overall - means[:, None]).var(axis=0, ddof=1).mean()),
    )


def _coefficients(steps: Sequence[Individual], measures: _Measures) -> Iterator[sweep.Coefficient]:
    named = [*(((None, term), values) for term, values in measures.terms.items()), *measures.effect_terms.items()]
    for individual, ((effect, term), values) in product(steps, named):
        yield sweep.Coefficient(**_step(individual), effect=effect, term=term, estimate=values[individual.step])


def _correlations(measures: _Measures) -> dict[str, list[Any]]:
    sizes, terms = measures.sizes, measures.terms
    effect_terms = {":".join(key): values for key, values in measures.effect_terms.items()}

    def pair(a: str, b: str, first: Mapping[str, Floats], second: Mapping[str, Floats]) -> dict[str, Any]:
        x, y = first[a] - first[a].mean(), second[b] - second[b].mean()
        lengths = float(np.sqrt(x @ x)), float(np.sqrt(y @ y))
        r = min(1, max(-1, x @ y / (lengths[0] * lengths[1]))) if min(lengths) > _NEGLIGIBLE else None
        return {"parameter": measures.parameter, "a": a, "b": b, "r": r, "n": x.size}

    def among(named: Mapping[str, Floats]) -> list[sweep.Correlation]:
        return [sweep.Correlation(**pair(a, b, named, named)) for a, b in permutations(named, 2)]

    def ratio(a: str, b: str) -> float | None:
        return float(sizes[a].std() / sizes[b].std()) if sizes[b].std() > _NEGLIGIBLE else None

    return {
        "correlations": [
            sweep.EffectCorrelation(**pair(a, b, sizes, sizes), sd_ratio=ratio(a, b)) for a, b in permutations(sizes, 2)
        ],
        "participant_correlations": among(terms),
        "effect_correlations": among(effect_terms),
        "shape_correlations": [sweep.Correlation(**pair(a, b, sizes, terms)) for a, b in product(sizes, terms)],
    }


def _target_curves(
    request: SweepRequest, individuals: Sequence[Individual], curves: _Curves
) -> Iterator[sweep.TargetCurve]:
    for one, overall, effects in zip(individuals, curves.overall.tolist(), curves.sides.tolist(), strict=True):
        yield sweep.TargetCurve(**_step(one), effect=None, level=None, probability=overall)
        for effect, sides in zip(request.effects, effects, strict=True):
            for level, curve in zip((effect.a, effect.b), sides, strict=True):
                yield sweep.TargetCurve(**_step(one), effect=effect.title, level=str(level), probability=curve)


def _dataset(
    request: SweepRequest, experiment: Experiment, individuals: Sequence[Individual], curves: _Curves
) -> pl.DataFrame:
    people = pl.DataFrame([{"individual": f"{one.parameter} {one.step}", **_step(one)} for one in individuals])
    cells = list(sweep.cells(experiment))
    keys = people[np.repeat(np.arange(people.height), len(cells))]
    if experiment.factors:
        labels = pl.DataFrame(cells * people.height, schema=dict.fromkeys(experiment.factors, pl.String), orient="row")
        keys = keys.hstack(labels)
    return long_form(keys, request, {"probability": curves.by_cell.reshape(-1, experiment.cycles)})
