"""Every released version's database opens whole. `stored/make.py` wrote each one."""

import gzip
import hashlib
import json
from pathlib import Path

import pytest

from benchmarks.processes import Api, Server
from store.database import DATABASE_FILE

FOLDER = Path(__file__).parent / "stored"


def assert_holds(now, then):
    """A later version may add fields, but may neither drop nor change one."""
    if isinstance(then, dict):
        for name, value in then.items():
            assert_holds(now[name], value)
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair)
    else:
        assert now == then


@pytest.mark.parametrize("version", ["0.1.0"])
def test_a_stored_database_opens_whole(version, tmp_path):
    then = json.loads((FOLDER / f"{version}.json").read_text(encoding="utf-8"))
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / DATABASE_FILE).write_bytes(gzip.decompress((FOLDER / f"{version}.sqlite.gz").read_bytes()))
    with Server(tmp_path, quick_processes=0) as server, (api := Api(server.api.url, then["key"])).http as http:
        for path, reply in then["datasets"].items():
            assert_holds(http.get(path).json(), reply)
        for job in then["ended"]:
            assert_holds(http.get(job["links"]["self"]).json(), job)
            for path in filter(None, [job["links"]["report"], *job["links"]["tables"].values()]):
                http.get(path).raise_for_status()
        assert {path: hashlib.sha256(http.get(path).content).hexdigest() for path in then["files"]} == then["files"]
        deviance = then["ended"][0]["result"]["fit"]["deviance"]
        assert api.wait(then["queued"])["result"]["fit"]["deviance"] == pytest.approx(deviance, abs=1e-4)
