import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.problems import InputError
from schemas.trace.language import standard_language
from service.reading.jtrace import read_parameter_file, read_xml

NAMESPACE = "xmlns='http://xml.netbeans.org/examples/targetNS'"
LEXEMES = """
<lexeme><phonology> ba </phonology><frequency> 2.5 </frequency><label>bah</label></lexeme>
<lexeme><prime>3</prime><phonology>da</phonology></lexeme>
<lexeme><phonology>-</phonology></lexeme>"""
LEXICON = f"\n\n<?xml version='1.0'?><lexicon {NAMESPACE}><lexicon-name>x</lexicon-name>{LEXEMES}</lexicon>"


def phonemes(extra=""):
    language = standard_language()
    return "".join(
        f"<phoneme><symbol>{symbol}</symbol><features>{' '.join(map(str, pattern))}</features>{extra}</phoneme>"
        for symbol, pattern in zip(language.symbols, language.patterns.tolist(), strict=True)
    )


def setting(kind, name, *values):
    inside = "".join(f"<{kind}Value>{value}</{kind}Value>" for value in values)
    tag = f"{kind}Param{'Rep' * (len(values) > 1)}"
    return f"<{tag}><name>{name}</name>{inside}</{tag}>"


LANGUAGE = f"<phonology {NAMESPACE}><languageName>x</languageName><phonemes>{phonemes()}</phonemes></phonology>"
SETTINGS = [
    setting("Decimal", "ALPHA.pw", 0.07),
    setting("Decimal", "rest.w", -0.1),
    setting("Decimal", "weight_frq_scale", 0.13),
    setting("String", "weight_frq_on", "false"),
    setting("Decimal", "learningRate", 3),
    setting("String", "comment", "two words"),
    setting("Int", "deltaSlices", 9),
    setting("Int", "lengthNormalization", 1),
    setting("Int", "FETSPREAD", *[5] * 7),
    setting("Decimal", "spreadScale", *[1] * 7),
    setting("String", "continuumSpec", "bd3"),
    setting("String", "modelInput", " -0a- "),
]
BLOCK = f"<parameters {NAMESPACE}>{''.join(SETTINGS)}<lexicon>{LEXEMES}</lexicon>{LANGUAGE}</parameters>"
SCRIPT = f"<jt {NAMESPACE}><script><action><set-parameters>{BLOCK}</set-parameters></action></script></jt>"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_lexicon_becomes_a_table(api, rows_of, encoding):
    rows = rows_of(api.upload(LEXICON.encode(encoding))).cast(str)
    assert rows.rows() == [("ba", "2.5", None, "bah"), ("da", None, "3", None), ("-", None, None, None)]


def test_the_standard_language_as_a_file_changes_nothing(api):
    request = {"lexicon": api.upload(LEXICON.encode()), "trials": [{"display": ["bah", "da"]}]}
    from_file = api.analyse("trace", request | {"language": api.upload(LANGUAGE.encode())})
    assert from_file["words"] == api.analyse("trace", request)["words"]


def test_durations_and_allophones_are_read():
    related = "true " * 2 + "false " * 13
    extra = f"<durationScalar>1.5 1 1</durationScalar><allophonicRelations>{related}</allophonicRelations>"
    assert read_xml(f"<phonology>{phonemes(extra)}</phonology>".encode()).row(0)[2:] == ("1.5", "pb")


@pytest.mark.parametrize("text", [BLOCK, SCRIPT])
def test_a_parameter_file_becomes_a_request_that_runs(api, text):
    request = read_parameter_file(text.encode())
    assert request["parameters"] == {
        "alpha": {"phoneme_word": 0.07},
        "rest": {"word": -0.1},
        "frequency": {"phoneme_word": 0.13},
        "delta_input": 9,
        "length_normalization": True,
        "spread": [5] * 7,
        "continuum": {"from": "b", "to": "d", "steps": 3},
    }
    words = api.analyse("trace", request)["words"]
    peaks = {row["word"]: np.max(row["activation"]) for row in words}
    assert peaks["bah"] > peaks["da"]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (LEXICON[:-4], "well-formed"),
        (LEXICON.replace("2.5", "many"), "'many'"),
        (LEXICON.replace(">da<", "><"), "Lexeme 2"),
        ("<lexicon/>", "lexeme"),
        ("<table/>", "'table'"),
        (LANGUAGE.replace(">S<", ">sh<"), "'sh'"),
        (LANGUAGE.replace("</features>", " 1</features>"), "64 features"),
        (f"<phonology>{phonemes('<allophonicRelations>true</allophonicRelations>')}</phonology>", "15 times"),
        (SCRIPT, "parameter file"),
        ("<?xml version='1.0'?><!DOCTYPE lexicon [<!ENTITY a 'b'>]><lexicon>&a;</lexicon>", "entities"),
    ],
    ids=lambda value: value[:20],
)
def test_a_malformed_upload_is_named(api, text, named):
    reply = api.http.post("/v1/datasets", content=text.encode())
    assert reply.status_code == 422
    assert named in reply.json()["detail"]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (BLOCK.replace("rest.w", "rest.x"), "'rest.x'"),
        (BLOCK.replace("0.07", "0,07"), "'0,07'"),
        (BLOCK.replace("deltaSlices", "nreps").replace(">9<", ">-1<"), "slices_per_cycle"),
        (BLOCK.replace("bd3", "bd"), "continuum"),
        (LEXICON, "'parameters'"),
    ],
    ids=lambda value: value[:20],
)
def test_a_malformed_parameter_file_is_named(text, named):
    with pytest.raises(InputError, match=named):
        read_parameter_file(text.encode())


@settings(max_examples=400, deadline=None, derandomize=True, database=None)
@given(st.sampled_from([LEXICON, LANGUAGE, SCRIPT]), st.data())
def test_a_damaged_file_is_read_or_refused(text, data):
    pieces = text.replace(">", ">\0").replace("<", "\0<").split("\0")
    junk = st.sampled_from(["", "nan", "-1", "1e999", "null", "1 2", "<name/>", "<phoneme/>"]) | st.text(max_size=4)
    for place in data.draw(st.lists(st.integers(0, len(pieces) - 1), max_size=3)):
        pieces[place] = data.draw(junk)
    for read in (read_xml, read_parameter_file):
        with contextlib.suppress(InputError):
            assert len(read("".join(pieces).encode()))
