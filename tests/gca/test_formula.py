import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.gca.formula import parse_formula, written
from schemas.problems import InputError

FUZZ = settings(max_examples=400, derandomize=True, deadline=None)


@pytest.mark.parametrize(
    ("right", "terms"),
    [  # as R's terms() gives them
        ("a*b", "1 a b a:b"),
        ("b:a + a", "1 a b:a"),
        ("(a+b)*c*d - a:c:d", "1 a b c d a:c b:c a:d b:d c:d b:c:d"),
        ("(a+b+c)^2", "1 a b c a:b a:c b:c"),
        ("(a+b)/c", "1 a b a:b:c"),
        ("a/b/c", "1 a a:b a:b:c"),
        ("0 + a:a", "a"),
        ("-1 + a + 1", "1 a"),
        ("a.b + `c d` + é_1 - 1", "a.b c d é_1"),
        ("1", "1"),
    ],
)
def test_operators_expand_as_in_r(right, terms):
    assert " ".join(":".join(term) or "1" for term in parse_formula(f"y ~ {right} + (1|g)").fixed) == terms


def test_random_terms():
    parts = parse_formula("y ~ (0 + a || g:h) + (b | g/h/i)").random
    assert [(part.terms, part.correlated) for part in parts[:2]] == [((("a",),), False), (((), ("b",)), True)]
    assert [part.group for part in parts] == [("g", "h"), ("g",), ("h", "g"), ("i", "h", "g")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("y ~ __import__('os') + (1|g)", "function '__import__'"),
        ("cbind(a, b) ~ x + (1|g)", "`trials`"),
        ("y ~ x", "no random term"),
        ("y ~ x + (1|g", "ends where it needs '\\)'"),
        ("y ~ x; z + (1|g)", "';' at character 6"),
        ("y ~ 2*x + (1|g)", "'2' at character 5"),
        ("y ~ time^2 + (1|g)", "natural"),
        ("y ~ x*(1|g)", "only be added"),
        ("y ~ ((1|a)|g)", "cannot hold another"),
        ("y ~ (0|g)", "no terms left"),
        ("y ~ " + "(" * 5000, "parentheses deep"),
        ("y ~ " + "*".join(f"x{i}" for i in range(60)) + " + (1|g)", "more than 1000 terms"),
    ],
)
def test_refusals_name_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_formula(text)


@FUZZ
@given(st.text(min_size=1))
def test_any_column_name_can_be_written(name):
    formula = parse_formula(f"{written(name)} ~ (1 | {written(name)})")
    assert formula.outcome == name
    assert formula.grouping == [name]


@FUZZ
@given(st.lists(st.sampled_from([*"abg012~+-*:/^()|`\\ .", "||", "(1|g)", "(a+b)"]) | st.text(max_size=2), max_size=25))
def test_any_text_parses_or_is_refused(pieces):
    try:
        formula = parse_formula("y ~ (1|g) + " + "".join(pieces))
    except InputError as error:
        assert error.field == "formula"
    else:
        assert len(set(map(frozenset, formula.fixed))) == len(formula.fixed)
        assert [len(term) for term in formula.fixed] == sorted(map(len, formula.fixed))
