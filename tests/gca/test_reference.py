"""Agreement with lme4 and lmerTest on simulated data. reference/make.py says how the answers were made."""

import json
from pathlib import Path

import pytest
from pytest import approx

from tests.tables import one

REFERENCE = Path(__file__).parent / "reference"
ANSWERS = json.loads((REFERENCE / "lme4.json").read_text(encoding="utf-8"))

DESIGNS = {"design": {"order": 2}, "paper": {"structure": "mirman2008", "effect_order": 1}}
FORMULAS = {
    "elogit_reml": {
        "formula": "Looks ~ (ot1+ot2)*Frequency + ot1*Vocabulary + (ot1+ot2||Subject) + (ot1|Subject:Frequency)",
        "trials": "Total",
        "transform": "empirical_logit",
        "reml": True,
    },
    "natural": {
        "formula": "Proportion ~ 0 + Frequency/(t1+t2) + (t1|Subject/Cohort)",
        "polynomial": "natural",
        "time_origin": 300,
        "time_unit": 1000,
    },
    "counts": {
        "formula": "Looks ~ (ot1+ot2)*Frequency + (ot1|Subject) + (ot1|Subject:Frequency)",
        "trials": "Total",
        "family": "binomial",
    },
}
BY_TRIAL = {
    "crossed": {
        "formula": "Looks ~ (ot1+ot2)*A + Group + (A+ot1|Subject) + (ot1|Item) + (1|Subject:Item)",
        "reference": {"A": "a2"},
        "contrasts": {"A": "sum"},
        "reml": True,
    },
    "binary": {"formula": "Looks ~ ot1*A + (1|Subject) + (1|Item) + (1|Subject:Item)", "family": "binomial"},
}


def assert_agrees(result, answer):
    assert result["fit"]["deviance"] == approx(answer["deviance"], abs=1e-3)
    assert result["fit"]["n_params"] == answer["n_params"]
    assert (result["fit"]["sigma"] or 1) == approx(answer["sigma"], rel=1e-3)
    terms = [wanted["term"] for wanted in answer["fixed"]]
    assert [row["term"] for row in result["fixed_effects"] if row["term"] in terms] == terms
    for wanted in answer["fixed"]:
        found = one(result["fixed_effects"], term=wanted["term"])
        assert found["estimate"] == approx(wanted["estimate"], abs=0.01 * wanted["se"])
        assert found["se"] == approx(wanted["se"], rel=0.005)
        assert found["df"] == (approx(wanted["df"], rel=0.02) if "df" in wanted else None)
    largest = max(wanted["sd"] for wanted in answer["sd"])
    for wanted in answer["sd"]:
        found = one(result["variance_components"], group=wanted["group"], term=wanted["term"])
        assert found["sd"] == approx(wanted["sd"], abs=0.005 * largest)
    for wanted in answer["modes"]:
        found = one(result["random_effects"], **{key: wanted[key] for key in ("group", "level", "term")})
        assert (found["estimate"], found["se"]) == approx((wanted["estimate"], wanted["se"]), abs=0.005 * largest)


@pytest.mark.parametrize("name", DESIGNS)
def test_designs(api, design, name):
    assert_agrees(api.analyse("gca", design | DESIGNS[name]), ANSWERS[name])


@pytest.mark.parametrize("name", FORMULAS)
def test_formulas(api, by_formula, name):
    assert_agrees(api.analyse("gca", by_formula(**FORMULAS[name])), ANSWERS[name])


@pytest.mark.parametrize("name", BY_TRIAL)
def test_crossed_participants_and_items(api, name):
    dataset = api.upload((REFERENCE / "trials.csv").read_bytes())
    assert_agrees(api.analyse("gca", {"dataset": dataset, "time": "Time", **BY_TRIAL[name]}), ANSWERS[name])


def test_a_ladder_starts_from_the_effects_that_do_not_contain_it(api, design):
    ladder = api.analyse("gca", design | {"order": 2})["comparisons"]
    assert one(ladder, effect="Frequency", term="base")["deviance"] == approx(
        ANSWERS["design_base"]["deviance"], abs=1e-3
    )
    assert one(ladder, effect="Frequency:Cohort", term="quadratic")["deviance"] == approx(
        ANSWERS["design"]["deviance"], abs=1e-3
    )


def test_statsmodels_gives_the_same_fit_of_the_papers_structure(api, design):
    result = api.analyse("gca", design | DESIGNS["paper"] | {"engine": "statsmodels"})
    assert result["fit"]["engine"] == "statsmodels"
    assert_agrees(result, ANSWERS["paper"])


@pytest.mark.parametrize("random", ["(ot1|Subject) + (ot1||Subject:Frequency)", "(1|Subject) + (1|Cohort:Time)"])
def test_statsmodels_takes_variance_components(api, by_formula, random):
    request = by_formula(
        f"Proportion ~ ot1*Frequency + {random}", reml=True, filter={"Subject": [f"S0{i}" for i in range(1, 9)]}
    )
    ours, theirs = (api.analyse("gca", request | {"engine": engine}) for engine in ("native", "statsmodels"))
    assert theirs["fit"]["deviance"] == approx(ours["fit"]["deviance"], abs=1e-3)
