"""Each example in examples/clients runs as a lab would run it."""

import os
import re
import subprocess
import sys

import pytest

from benchmarks.processes import ROOT

CLIENTS, DATA = ROOT / "examples" / "clients", ROOT / "examples" / "data" / "target_looks.csv"
LANGUAGES = ["curl", "python", "r", "octave"]


@pytest.fixture
def run(api, program, r_with, tmp_path):
    def command(language, data):
        match language:
            case "curl":
                return program("curl") and [program("sh"), CLIENTS / "gca.sh", data]
            case "python":  # without site-packages
                return [sys.executable, "-I", "-S", CLIENTS / "gca.py", data]
            case "r":
                return [r_with("curl", "jsonlite"), CLIENTS / "gca.R", data]
        return [program("octave"), "-q", "--no-history", "--path", CLIENTS, "--eval", f"timecourse_gca('{data}');"]

    environment = os.environ | {"TIMECOURSE_URL": api.url, "TIMECOURSE_KEY": "", "no_proxy": "127.0.0.1"}
    return lambda language, data: subprocess.run(
        command(language, data), cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8", timeout=300
    )


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_client_prints_the_tests_and_saves_the_report(run, example, tmp_path, language):
    ran = run(language, DATA)
    assert ran.returncode == 0, ran.stderr
    lines = [re.split("[ ,]+", line) for line in ran.stdout.splitlines()]
    for effect in example("gca")["result"]["effects"]:
        (line,) = (words for words in lines if effect["effect"] in words)
        assert pytest.approx(effect["p"], rel=1e-5) in [float(word) for word in line if word.startswith("0.")]
    assert "±1 SE" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_client_shows_why_it_was_refused(run, tmp_path, language):
    misspelt = tmp_path / "misspelt.csv"
    misspelt.write_bytes(DATA.read_bytes().replace(b"Proportion", b"Proportions"))
    ran = run(language, misspelt)
    assert ran.returncode != 0
    assert "Did you mean 'Proportions'?" in ran.stderr
