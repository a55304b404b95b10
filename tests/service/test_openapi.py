import itertools
import re
import subprocess
import sys

import jsonschema_rs
import pytest

from benchmarks.processes import Server
from schemas.gca.example import EXAMPLE_DESIGN
from schemas.registry import ANALYSES

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


@pytest.fixture(scope="module")
def document(api):
    return api.http.get("/openapi.json").json()


def examples(document, path):
    bodies = document["paths"][path]["post"]["requestBody"]["content"]
    found = [body["example"] for body in bodies.values() if "example" in body]
    assert found
    return [{"content" if isinstance(example, str) else "json": example} for example in found]


def test_the_docs_load_nothing_from_elsewhere(api):
    links = re.findall(r"""(?:src=|href=|url: )["']([^"']+)""", api.http.get("/docs").text)
    assert len(links) >= 3
    for link in links:
        assert link.startswith("/") and api.http.get(link).is_success, link


@pytest.mark.parametrize("analysis", ANALYSES)
def test_an_analysis_example_runs_as_documented(api, document, analysis):
    path = f"/v1/analyses/{analysis}"
    (example,) = examples(document, path)
    job = api.job(analysis, example["json"])
    assert job["status"] == "succeeded", job["error"]
    operation = document["paths"][path]["post"]
    for part, value in (operation["requestBody"], example["json"]), (operation["responses"]["200"], job):
        jsonschema_rs.validate(
            part["content"]["application/json"]["schema"] | {"components": document["components"]}, value
        )
    for link in (*job["links"]["tables"].values(), *job["links"]["files"].values()):
        assert api.http.get(link).raise_for_status().content


def test_the_upload_examples_make_the_example_dataset(api, document):
    (parameter,) = document["paths"]["/v1/datasets/{dataset_id}"]["get"]["parameters"]
    for example in examples(document, "/v1/datasets"):
        assert api.http.post("/v1/datasets", **example).json()["id"] == parameter["example"]


def test_the_conversion_example_gives_a_request_that_runs(api, document, refused):
    (example,) = examples(document, "/v1/convert/jtrace")
    request = api.http.post("/v1/convert/jtrace", **example).json()
    assert request == {"parameters": {"gamma": {"word": 0.02}}, "trials": [{"input": "-bark-"}]}
    assert api.analyse("trace", request)["words"]
    refused(api.http.post("/v1/convert/jtrace", content=b"<lexicon/>"), 422, "malformed_jtrace_file")


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    """A server for fuzzing. None of the jobs that it gets through may end in a fault of ours."""
    folder = tmp_path_factory.mktemp("fuzzed")
    with Server(folder, quick_processes=1, general_processes=1, job_seconds=5) as server:
        yield server
        server.api.analyse("gca", EXAMPLE_DESIGN)  # its turn comes after the other quick jobs
        failed = server.api.http.get("/v1/jobs?status=failed&limit=1000").json()["items"]
        assert [job["id"] for job in failed if job["error"]["status"] >= 500] == [], server.log


def test_schemathesis_finds_no_server_error_and_no_undocumented_reply(scratch, tmp_path):
    fuzzer = [sys.executable, "-m", "schemathesis.cli", "run", f"{scratch.api.url}/openapi.json", "--checks", CHECKS]
    fuzzer += ["--seed=2008", "--max-examples=25", "--phases=examples,fuzzing,stateful", "--no-shrink"]
    fuzzer += ["--header=Prefer: wait=0", "--request-timeout=120", "--suppress-health-check=all"]
    fuzzer += ["--generation-database=none", "--warnings=off", "--no-color"]
    ran = subprocess.run(fuzzer, cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=900)
    assert ran.returncode == 0, ran.stdout[-8000:] + ran.stderr


@pytest.mark.parametrize("analysis", ANALYSES)
def test_no_odd_value_in_a_working_request_is_a_server_error(scratch, document, analysis):
    """Random requests seldom name a real column, so they stop short of the checks against the table."""
    example = examples(document, f"/v1/analyses/{analysis}")[0]["json"]
    names = [*example.get("dataset", {"": None})]
    odd = [None, 0, -1, 1e308, 10**30, "", "\0", names[0], names[-1], [], [0, 0], [names[0]] * 2, {}, {names[0]: [""]}]
    for field, value in itertools.product(ANALYSES[analysis].request.model_fields, odd):
        reply = scratch.api.submit(analysis, example | {field: value})
        assert reply.status_code in (202, 413, 422), (field, value)
