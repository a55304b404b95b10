"""jTRACE's XML files: lexicons and languages become tables, and parameter files become requests."""

import codecs
import math
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import polars as pl
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring
from pydantic import ValidationError

from schemas.limits import MAX_TRACE_PHONEMES, MAX_TRACE_XML_BYTES, MAX_TRACE_XML_ELEMENTS
from schemas.problems import InputError, quoted, suggestion
from schemas.trace.language import check_symbol, feature_values
from schemas.trace.parameters import Parameters, assign

_LAYERS = ("feature", "phoneme", "word")
_NAMES = {
    "alpha.if": "alpha.input_feature",
    "alpha.fp": "alpha.feature_phoneme",
    "alpha.pw": "alpha.phoneme_word",
    "alpha.wp": "alpha.word_phoneme",
    **{f"{group}.{layer[0]}": f"{group}.{layer}" for group in ("gamma", "decay", "rest") for layer in _LAYERS},
    "min": "min_activation",
    "max": "max_activation",
    "fslices": "feature_slices",
    "slicesperphon": "slices_per_phoneme",
    "deltaslices": "delta_input",
    "deltainput": "delta_input",
    "nreps": "slices_per_cycle",
    "fetspread": "spread",
    "spread": "spread",
    "continuumspec": "continuum",
    "resting_frq_scale": "frequency.resting_level",
    "resting_frq_constant": "frequency.resting_constant",
    "weight_frq_scale": "frequency.phoneme_word",
    "post_frq_constant": "frequency.post_activation",
    "resting_prim_scale": "priming.resting_level",
    "resting_prim_constant": "priming.resting_constant",
    "weight_prim_scale": "priming.phoneme_word",
    "post_prim_constant": "priming.post_activation",
    "lengthnormalization": "length_normalization",
    "atten": "attention_gain",
    "bias": "attention_bias",
    "noisesd": "noise.input",
    "stochasticity": "noise.processing",
}
_INPUT = "modelinput"
_IGNORED = (
    *("user", "datetime", "comment", "alpha.pf", "learningrate", "spreadscale"),
    *("weight_frq_constant", "weight_prim_constant"),
)
_SETTINGS = ("decimalparam", "intparam", "stringparam", "intparamrep", "decimalparamrep")


def read_xml(data: bytes) -> pl.DataFrame:
    """Return a lexicon or a language as a table of text."""
    root = _parse(data)
    if root.tag == "lexicon":
        return _lexicon(root)
    if root.tag == "phonology":
        return _language(root)
    if root.tag in ("jt", "parameters"):
        raise _malformed("This is a jTRACE parameter file, not a table. Convert it to a `trace` request instead.")
    raise _malformed(
        f"This XML file starts with {quoted(root.tag)}, but a jTRACE lexicon starts with 'lexicon' and a language "
        "with 'phonology'. Save any other table as CSV or as an Excel workbook."
    )


def read_parameter_file(data: bytes) -> dict[str, Any]:
    """Return the `trace` request that a .jt file describes, with any embedded lexicon and language inline."""
    block = _parameter_block(_parse(data))
    settings = _settings(block)
    heard = "".join(settings.pop(_INPUT, []))
    request: dict[str, Any] = {"parameters": _parameters(settings), "trials": [{"input": heard}] if heard else []}
    if (lexicon := block.find("lexicon")) is not None:
        request["lexicon"] = _lexicon(lexicon).to_dicts()
    if (language := block.find("phonology")) is not None:
        request["language"] = _language(language).to_dicts()
    return request


def _parse(data: bytes) -> Element:
    """Return the root, with every tag reduced to its local name in lower case."""
    if len(data) > MAX_TRACE_XML_BYTES or data.count(b"<") > 2 * MAX_TRACE_XML_ELEMENTS:
        detail = (
            f"An XML file may hold {MAX_TRACE_XML_BYTES // 2**20} MiB and {MAX_TRACE_XML_ELEMENTS:,} elements. "
            "Upload a lexicon of this size as CSV."
        )
        raise InputError("too_large", detail)
    try:
        # The parser reads the declared encoding, but only if no blank line comes before the declaration.
        is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        root = fromstring((data.decode("utf-16") if is_wide else data.removeprefix(codecs.BOM_UTF8)).lstrip())
    except DefusedXmlException:
        raise _malformed("The XML file declares entities, which jTRACE's files never do. Remove its DOCTYPE.") from None
    except (ParseError, LookupError, ValueError) as error:
        raise _malformed(f"The file is not well-formed XML ({error}). Correct it, and save it as UTF-8.") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    return root


def _text(parent: Element, tag: str) -> str:
    return parent.findtext(tag, "").strip()


def _number(text: str, owner: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise _malformed(f"{owner} is {quoted(text)}. Give a number, with a point as the decimal mark.")
    return value


def _table(rows: list[dict[str, str]]) -> pl.DataFrame:
    columns = {name: [row[name] or None for row in rows] for name in rows[0]}
    return pl.DataFrame({name: pl.Series(cells, dtype=pl.String) for name, cells in columns.items() if any(cells)})


def _lexicon(root: Element) -> pl.DataFrame:
    rows = []
    for place, lexeme in enumerate(root.iter("lexeme"), start=1):
        row = {name: _text(lexeme, name) for name in ("phonology", "frequency", "prime", "label")}
        if not row["phonology"]:
            raise _malformed(f"Lexeme {place} has no phonology. Give it one, or remove it.")
        for name in ("frequency", "prime"):
            if row[name]:
                _number(row[name], f"The {name} of {quoted(row['phonology'])} (lexeme {place})")
        rows.append(row)
    if not rows:
        raise _malformed("The lexicon has no 'lexeme' element. Give one for each word.")
    return _table(rows)


def _language(root: Element) -> pl.DataFrame:
    phonemes = list(root.iter("phoneme"))
    if not 0 < len(phonemes) <= MAX_TRACE_PHONEMES:
        raise _malformed(f"The language has {len(phonemes)} 'phoneme' elements. Give 1 to {MAX_TRACE_PHONEMES}.")
    symbols = [_text(phoneme, "symbol") for phoneme in phonemes]
    return _table([_phoneme(phoneme, symbols) for phoneme in phonemes])


def _phoneme(phoneme: Element, symbols: list[str]) -> dict[str, str]:
    symbol = _text(phoneme, "symbol")
    check_symbol(symbol)
    features = feature_values(symbol, _text(phoneme, "features"))
    duration = _number((_text(phoneme, "durationscalar") or "1").split()[0], f"The duration of {quoted(symbol)}")
    related = _text(phoneme, "allophonicrelations").lower().split() or ["false"] * len(symbols)
    if len(related) != len(symbols) or not {"true", "false"}.issuperset(related):
        raise _malformed(
            f"The allophonicRelations of {quoted(symbol)} must be {len(symbols)} times true or false, one per phoneme."
        )
    return {
        "symbol": symbol,
        "features": " ".join(map(str, features.tolist())),
        "duration": str(duration),
        "allophones": "".join(other for other, flag in zip(symbols, related, strict=True) if flag == "true"),
    }


def _parameter_block(root: Element) -> Element:
    blocks = [root] if root.tag == "parameters" else root.findall("script/action/set-parameters/parameters")
    if not blocks:
        raise _malformed(
            "The file has no 'parameters' element, at its root or in script/action/set-parameters. "
            "A lexicon or a language is uploaded as a dataset instead."
        )
    if len(blocks) > 1:
        raise _malformed(f"The script sets its parameters {len(blocks)} times. Save each simulation as its own file.")
    return blocks[0]


def _settings(block: Element) -> dict[str, list[str]]:
    """Return each setting's values, by its name in lower case."""
    settings = {}
    for element in block:
        name = _text(element, "name").lower()
        if element.tag in _SETTINGS and name not in _IGNORED and not name.endswith("_on"):
            if name != _INPUT and name not in _NAMES:
                raise _malformed(f"The parameter {quoted(name)} is unknown. {suggestion(name, _NAMES)}")
            settings[name] = [part for child in element if child.tag != "name" for part in (child.text or "").split()]
    return settings


def _parameters(settings: dict[str, list[str]]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for name, values in settings.items():
        assign(nested, _NAMES[name], _value(name, values))
    try:
        return Parameters.model_validate(nested).model_dump(mode="json", exclude_unset=True)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "parameters"
        raise _malformed(f"The file's {place} cannot be used: {fault['msg']}.") from None


def _value(name: str, values: list[str]) -> object:
    owner, text = f"The parameter {quoted(name)}", " ".join(values)
    if _NAMES[name] == "spread":
        return [_number(value, owner) for value in values]
    if _NAMES[name] == "continuum":
        return None if text.lower() in ("", "null") else {"from": text[:1], "to": text[1:2], "steps": text[2:]}
    return _number(text, owner)


def _malformed(detail: str) -> InputError:
    return InputError("malformed_jtrace_file", detail)
