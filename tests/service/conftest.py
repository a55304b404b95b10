import pytest

from benchmarks.processes import ROOT, eventually
from schemas.gca.example import EXAMPLE_DESIGN


@pytest.fixture
def quick():
    """A request that fits in a few milliseconds, with its table inline."""
    return dict(EXAMPLE_DESIGN)


@pytest.fixture
def start_slow():
    """Submit a job that would take minutes, and wait for it to run if asked. Each is cancelled after the test."""
    started = []

    def start(api, *, until_running=True):
        dataset = api.upload((ROOT / "examples" / "data" / "target_looks.csv").read_bytes())
        design = {"outcome": "Proportion", "time": "Time", "participant": "Subject"}
        design |= {"conditions": ["Frequency", "Cohort"], "permutations": 100_000}
        job = api.submit("gca", design | {"dataset": dataset}).raise_for_status().json()
        started.append((api, job))
        if until_running:
            eventually(lambda: api.http.get(job["links"]["self"]).json()["progress"] > 0, 200)
        return job | {"dataset": dataset}

    yield start
    for api, job in started:
        api.http.post(job["links"]["cancel"])


@pytest.fixture(scope="session")
def refused():
    """Check that a reply is a problem with this status and code, and return it."""

    def check(reply, status, code):
        assert (reply.status_code, reply.headers["content-type"]) == (status, "application/problem+json"), reply.text
        problem = reply.json()
        assert (problem["status"], problem["code"], problem["type"]) == (status, code, f"urn:timecourse:{code}")
        assert problem["title"] and problem["detail"]
        return problem

    return check
