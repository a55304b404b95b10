"""Stores a small database of this version, with the replies that it gave, for later versions to open.

Run `python -m tests.operations.stored.make` once for each release. Never remake an earlier version's files.
"""

import gzip
import hashlib
import json
import sqlite3
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.processes import Api
from schemas.registry import ANALYSES
from store.database import DATABASE_FILE
from tests.operations.sites import QUICK, Site

STEM = Path(__file__).parent / version("timecourse")


def example(analysis):
    return ANALYSES[analysis].request.model_config["json_schema_extra"]["examples"][0]


def fill(site, api):
    site.fit_processes()
    ended = [api.job(analysis, example(analysis)) for analysis in ("gca", "fixations", "clusters")]
    assert {job["status"] for job in ended} == {"succeeded"}
    ended.append(site.until(site.submit(QUICK | {"permutations": 100_000}, api=api), api, status="failed"))
    files = {path: api.http.get(path).content for job in ended for path in job["links"]["files"].values()}
    ids = [dataset["id"] for dataset in api.http.get("/v1/datasets").json()["items"]]
    paths = [f"/v1/datasets/{dataset}{part}" for dataset in ids for part in ("", "/rows")]
    datasets = {path: api.http.get(path).json() for path in paths}
    with site.frozen():
        queued = site.submit(api=api)
        ended.append(site.cancel(site.submit(api=api), api))
        site.stop()
    digests = {path: hashlib.sha256(content).hexdigest() for path, content in files.items()}
    return {"ended": ended, "queued": queued, "datasets": datasets, "files": digests}


def main():
    with TemporaryDirectory() as folder:
        site = Site(Path(folder), job_seconds=3)
        try:
            site.start()
            key = site.command("keys", "create", "lab").stdout.strip()
            replies = fill(site, Api(site.api.url, key))
        finally:
            site.stop()
        with closing(sqlite3.connect(site.server.data_dir / DATABASE_FILE)) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        content = (site.server.data_dir / DATABASE_FILE).read_bytes()
    Path(f"{STEM}.sqlite.gz").write_bytes(gzip.compress(content, mtime=0))
    Path(f"{STEM}.json").write_text(json.dumps({"key": key} | replies) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
