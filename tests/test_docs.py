"""Runs the blocks that the docs mark `sh run` or `python run`: each page's in order, in one shell."""

import itertools
import os
import re
import shutil
import subprocess
import sysconfig

import pytest

from benchmarks.processes import JOB_SECONDS, ROOT, environment
from schemas import limits

BLOCK = re.compile(r"^```(sh|python) run\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = {
    page.name: blocks
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if (blocks := BLOCK.findall(page.read_text(encoding="utf-8")))
}


def script(blocks):
    for language, run in itertools.groupby(blocks, key=lambda block: block[0]):
        code = "".join(text for _, text in run)
        yield code if language == "sh" else f"python - <<'END_OF_BLOCK'\n{code}END_OF_BLOCK\n"


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_examples_run(api, program, tmp_path, page):
    text = "".join(script(PAGES[page])).replace("http://127.0.0.1:8000", api.url)
    for name in ("curl", "jq"):
        if name in text:
            program(name)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    ran = subprocess.run(
        [program("bash"), "-e", "-o", "pipefail", "-c", text],
        cwd=tmp_path,
        env=environment() | {"PATH": path, "no_proxy": "127.0.0.1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=JOB_SECONDS,
    )
    assert ran.returncode == 0, ran.stdout[-2000:] + ran.stderr[-2000:]
    assert "urn:timecourse:" not in ran.stdout, "a request was refused, or a job failed"


def test_the_page_of_limits_gives_each_as_it_is():
    page = (ROOT / "docs" / "limits.md").read_text(encoding="utf-8")
    rows = re.findall(r"\| ([\d,]+)( MiB)? \| `(MAX_\w+)` \|", page)
    stated = {name: int(number.replace(",", "")) * (2**20 if unit else 1) for number, unit, name in rows}
    assert stated == {name: value for name, value in vars(limits).items() if name.startswith("MAX_")}
