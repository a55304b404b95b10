"""One job's greed harms no other: limits, lanes and fair turns."""

import json

import pytest

from benchmarks.processes import ROOT, Api, eventually
from store.backend import Store
from store.jobs import NewJob
from store.settings import Settings
from tests.operations.sites import LONG

_ROWS = [{"person": "a", "trial": trial, "start": 0, "end": 4999, "area": "target"} for trial in range(3000)]
HUNGRY = {
    "dataset": _ROWS,
    "participant": "person",
    "trial": "trial",
    "time": "start",
    "end": "end",
    "areas": "area",
    "bin_ms": 1,
    "by": ["trial"],
}
"""Fifteen million bins."""


def test_a_flood_from_one_key_does_not_starve_another(site):
    other = Api(site.api.url, site.command("keys", "create", "second-lab").stdout.strip())
    with other.http:
        with site.frozen():
            site.until(site.submit(LONG), status="running")
            flood = [site.submit() for _ in range(30)]
            one = site.submit(api=other)
        started = site.until(one, other, status="succeeded")["started_at"]
    assert started < site.until(flood[1], status="succeeded")["started_at"]


def test_turns_are_fair_to_a_thousand_jobs_and_to_steady_newcomers(tmp_path):
    store = Store(Settings(data_dir=tmp_path, database_url=None, broker_url=None))
    ids = map(str, range(2000))

    def add(owner):
        store.jobs.add(NewJob(id=next(ids), owner=owner, analysis="gca", lane="quick", request=b"{}", dataset_ids=()))

    for owner in ["flood"] * 1000 + ["a", "b", "c"]:
        add(owner)
    served = []
    for _ in range(40):
        served.append(store.leases.claim("quick").owner)
        add(served[-1])
    store.close()
    assert served[:4] == ["flood", "a", "b", "c"]
    assert all(len(set(served[start : start + 8])) == 4 for start in range(33))


@pytest.mark.settings(job_seconds=6, job_memory_mb=500)
def test_the_time_and_memory_limits_each_end_one_job(site, expected):
    hungry, endless, modest = site.submit(HUNGRY, "fixations"), site.endless(), site.submit()
    for job, code, setting in (hungry, "memory_limit", "JOB_MEMORY_MB"), (endless, "time_limit", "JOB_SECONDS"):
        error = site.until(job, status="failed", attempts=1)["error"]
        assert error["code"] == code
        assert f"TIMECOURSE_{setting}" in error["detail"]
    site.assert_done_once([modest], expected)


@pytest.mark.settings(quick_processes=1)
def test_a_quick_fit_passes_long_samplers(site, expected):
    request = json.loads((ROOT / "examples/requests/mixture.json").read_text())
    request |= {"dataset": site.api.upload((ROOT / "examples/data/keystrokes.csv").read_bytes()), "warmup": 50_000}
    samplers = [site.submit(request, "mixture") for _ in range(3)]
    site.until(samplers[0], status="running")
    site.assert_done_once([site.submit() for _ in range(3)], expected)
    site.until(samplers[0], status="running")
    site.until(samplers[1], status="queued")


@pytest.mark.settings(quick_processes=1, quick_seconds=0.01)
def test_a_job_that_only_looked_quick_moves_to_the_long_lane(laptop):
    laptop.fit_processes()
    blocker = laptop.until(laptop.endless(), status="running")
    job = laptop.submit(HUNGRY, "fixations")
    (event,) = eventually(lambda: laptop.events("job_requeued", job=job["id"]))
    assert event["reason"] == "not quick after all"
    laptop.cancel(blocker)
    laptop.until(job, attempts=2)
