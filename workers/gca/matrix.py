"""Model matrices for a formula's terms, coded and named as R does."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from schemas.gca.formula import Term
from schemas.gca.study import Study
from schemas.table import Floats, Ints
from workers.gca.basis import natural_basis, orthogonal_basis
from workers.mixed.design import Columns


class TimeBasis:
    """The functions of time that a study's formulas use: 1, each time term, and any products of them."""

    def __init__(self, study: Study) -> None:
        request, times = study.request, study.times
        if request.polynomial == "natural":
            self.terms = natural_basis((times - request.time_origin) / request.time_unit, len(study.time_terms))
        else:
            self.terms = orthogonal_basis(times, len(study.time_terms))
        self.variables = dict(zip(study.time_terms, self.terms.T, strict=True))
        if request.time not in study.factors:
            self.variables[request.time] = times
        used = [
            term for f in study.formulas for terms in (f.fixed, *(part.terms for part in f.random)) for term in terms
        ]
        self.functions = list(dict.fromkeys([(), *((name,) for name in study.time_terms), *map(self.part_of, used)]))
        self.values = np.column_stack(
            [math.prod((self.variables[name] for name in names), start=np.ones(times.size)) for names in self.functions]
        )

    def part_of(self, term: Term) -> Term:
        return tuple(sorted(name for name in term if name in self.variables))

    def effect_of(self, term: Term) -> Term:
        return tuple(name for name in term if name not in self.variables)


@dataclass(frozen=True)
class CodedTerm:
    term: Term
    effect: Term
    """Its variables other than time."""
    function: int
    """Its function of time, in the basis."""
    by_contrasts: frozenset[str]
    """The factors that lose a level; the others get an indicator for each."""
    columns: slice


class ModelMatrix:
    def __init__(self, study: Study, time: TimeBasis, terms: Sequence[Term]) -> None:
        self.study = study
        self.terms: list[CodedTerm] = []
        has_constant, start = () in terms, 0
        for position, term in enumerate(terms):
            factors = [name for name in term if name in study.factors]
            # R's rule: a factor needs only contrasts if an earlier term covers the rest of this one.
            covered = {
                name
                for name in factors
                if len(term) == 1 or any(set(term) - {name} <= set(t) for t in terms[:position])
            }
            if factors and not has_constant:
                covered, has_constant = covered - {factors[0]}, True
            count = math.prod(len(study.factors[name].levels) - (name in covered) for name in factors)
            function = time.functions.index(time.part_of(term))
            self.terms.append(
                CodedTerm(term, time.effect_of(term), function, frozenset(covered), slice(start, start + count))
            )
            start += count
        self.count = start

    @property
    def basis(self) -> Ints:
        return np.repeat([term.function for term in self.terms], [t.columns.stop - t.columns.start for t in self.terms])

    @property
    def names(self) -> list[str]:
        return [
            ":".join(reversed(parts)) or "(Intercept)"
            for term in self.terms
            for parts in product(*(self._labels(name, term) for name in reversed(term.term)))
        ]

    def _labels(self, name: str, term: CodedTerm) -> list[str]:
        if name not in self.study.factors:
            return [name]
        levels = self.study.factors[name].levels
        if name not in term.by_contrasts:
            return [name + level for level in levels]
        return [f"{name}{i if name in self.study.sum_coded else levels[i]}" for i in range(1, len(levels))]

    def _coding(self, name: str, term: CodedTerm) -> Floats:
        indicators = np.eye(len(self.study.factors[name].levels))
        if name not in term.by_contrasts:
            return indicators
        return indicators[:, :-1] - indicators[:, -1:] if name in self.study.sum_coded else indicators[:, 1:]

    def at(self, settings: Mapping[str, Ints | Floats], size: int) -> Floats:
        """Return (size, columns), without the functions of time.

        A factor that has no codes in `settings` is averaged over its levels, and such a covariate is at its mean.
        """
        values = np.empty((size, self.count))
        blocks: dict[tuple[Term, frozenset[str]], Floats] = {}
        for term in self.terms:
            if (key := (term.effect, term.by_contrasts)) not in blocks:
                block = np.ones((size, 1))
                for name in term.effect:
                    block = (self._variable(name, term, settings)[:, :, None] * block[:, None]).reshape(size, -1)
                blocks[key] = block
            values[:, term.columns] = blocks[key]
        return values

    def _variable(self, name: str, term: CodedTerm, settings: Mapping[str, Ints | Floats]) -> Floats:
        if name in self.study.factors:
            coding = self._coding(name, term)
            return np.asarray(coding[settings[name].astype(int)] if name in settings else coding.mean(axis=0)[None])
        return np.reshape(settings[name] if name in settings else self.study.covariates[name].mean(), (-1, 1)).astype(
            float
        )

    def columns(self) -> Columns:
        codes = {name: factor.codes for name, factor in self.study.factors.items()}
        return Columns(self.basis, self.at({**codes, **self.study.covariates}, self.study.units))
