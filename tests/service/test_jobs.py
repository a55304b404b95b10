import csv
import io
import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.processes import eventually
from service.waiting import LONGEST_WAIT_SECONDS, preferred_wait


def table(api, job, name):
    text = api.http.get(job["links"]["tables"][name]).raise_for_status().content.decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text, newline="")))


def keyed():
    return {"Idempotency-Key": str(uuid.uuid4())}


def test_a_job_is_queued_and_then_polled(api, quick):
    reply = api.submit("gca", quick)
    queued = reply.json()
    assert (reply.status_code, queued["status"], queued["analysis"]) == (202, "queued", "gca")
    assert reply.headers["location"] == queued["links"]["self"] == f"/v1/jobs/{queued['id']}"
    job = eventually(lambda: (job := api.http.get(reply.headers["location"]).json())["finished_at"] and job, 200)
    assert (job["status"], job["progress"], job["attempts"], job["error"]) == ("succeeded", 1, 1, None)
    assert job["created_at"] <= job["started_at"] <= job["finished_at"]
    assert job["result"]["comparisons"][0]["term"] == "base"


def test_the_provenance_gives_the_same_result_again(api, quick):
    result = api.analyse("gca", quick)
    provenance = result["provenance"]
    assert provenance["datasets"] == {"dataset": api.upload(json.dumps(quick["dataset"]).encode())}
    assert provenance["request"]["structure"] == "maximal" and "timecourse" in provenance["versions"]
    assert api.analyse("gca", provenance["request"]) == result


def test_waiting_gives_the_result_in_the_first_reply(api, quick):
    reply = api.submit("gca", quick, Prefer="respond-async, wait=200")
    assert (reply.status_code, reply.json()["status"]) == (200, "succeeded")


@pytest.mark.parametrize(
    ("header", "seconds"),
    [(None, 0), ("wait=5", 5), ('a, WAIT = "0.5"', 0.5), ("wait=9999", LONGEST_WAIT_SECONDS), ("wait=-1, await=3", 0)],
)
def test_the_wait_that_is_preferred(header, seconds):
    assert preferred_wait(header) == seconds


def test_a_running_job_shows_progress_and_can_be_cancelled(api, start_slow, refused):
    path = start_slow(api)["links"]["self"]
    job = api.http.get(path, headers={"Prefer": "wait=0.3"}).json()
    assert job["status"] == "running" and job["step"] and "result" not in job
    eventually(lambda: job["progress"] < api.http.get(path).json()["progress"] < 1)
    with ThreadPoolExecutor() as threads:
        held = threads.submit(api.http.get, path, headers={"Prefer": "wait=200"})
        assert api.http.post(f"{path}/cancel").json()["status"] == "cancelled"
        assert held.result(60).json()["status"] == "cancelled"
    refused(api.http.get(f"{path}/tables/effects.csv"), 409, "no_result")


def test_a_cancelled_or_deleted_job_frees_its_place(api, start_slow, quick, refused):
    running, queued = start_slow(api), start_slow(api, until_running=False)
    assert api.http.post(queued["links"]["cancel"]).json()["status"] == "cancelled"
    assert api.http.delete(running["links"]["self"]).status_code == 204
    assert api.analyse("gca", quick | {"permutations": 20})["permutation_check"]
    for method, path in ("GET", ""), ("DELETE", ""), ("POST", "/cancel"), ("GET", "/tables/fit.csv"):
        refused(api.http.request(method, running["links"]["self"] + path), 404, "unknown_job")


def test_cancelling_a_finished_job_changes_nothing(api, quick):
    job = api.job("gca", quick)
    assert api.http.post(f"{job['links']['self']}/cancel").json() == job


def test_what_only_fitting_reveals_is_the_jobs_error(api, quick):
    constant = quick["dataset"] | {"target": [0.5] * len(quick["dataset"]["time"])}
    job = api.job("gca", quick | {"dataset": constant})
    assert (job["status"], job["error"]["status"], job["error"]["field"]) == ("failed", 422, "outcome")
    assert "result" not in job and not job["links"]["tables"]


def test_jobs_are_listed_in_pages_without_results(api, quick):
    ids = [api.job("gca", quick)["id"] for _ in range(3)]
    first = api.http.get("/v1/jobs?status=succeeded&analysis=gca&limit=2").json()
    items = first["items"] + api.http.get(first["next"]).json()["items"]
    assert [job["id"] for job in items][:3] == ids[::-1]
    assert not any("result" in job for job in items)
    for other in ("status=failed", "analysis=trace"):
        assert not {job["id"] for job in api.http.get(f"/v1/jobs?{other}").json()["items"]} & set(ids)


def test_a_table_holds_the_results_own_numbers_and_harmless_text(api, quick, refused):
    names = [f"={name}" for name in quick["dataset"]["subject"]]
    job = api.job("gca", quick | {"dataset": quick["dataset"] | {"subject": names}})
    records, rows = job["result"]["random_effects"], table(api, job, "random_effects")
    assert [row["level"] for row in rows] == [f"'{record['level']}" for record in records]
    assert [float(row["estimate"]) for row in rows] == [record["estimate"] for record in records]
    assert min(record["estimate"] for record in records) < 0
    assert float(table(api, job, "fit")[0]["deviance"]) == job["result"]["fit"]["deviance"]
    assert api.http.get(job["links"]["tables"]["permutation_check"]).text.startswith("effect,term,")
    problem = refused(api.http.get(f"{job['links']['self']}/tables/curve.csv"), 404, "unknown_table")
    assert "Did you mean 'curves'?" in problem["detail"]
    refused(api.http.get(f"{job['links']['self']}/files/none.nc"), 404, "unknown_file")


def test_a_table_of_series_is_written_in_long_form(api):
    job = api.job("trace", {"trials": [{"input": "-bark-", "display": ["bark", "dark"]}], "cycles": 20})
    found = [(row["word"], int(row["index"]), float(row["activation"])) for row in table(api, job, "words")]
    assert found == [(word["word"], *step) for word in job["result"]["words"] for step in enumerate(word["activation"])]
    assert api.http.get(job["links"]["dataset"]).json()["id"] == job["result"]["dataset"]


@pytest.mark.parametrize(
    ("change", "field", "words"),
    [
        ({"outcom": "target"}, "outcom", "Did you mean 'outcome'?"),
        ({"outcome": "targte"}, "outcome", "Did you mean 'target'?"),
        ({"order": "high"}, "order", "integer"),
        ({"order": float("nan")}, "order", "finite"),
        ({"conditions": ["frequency", 3]}, "conditions.1", "string"),
        ({"dataset": None}, "dataset", "valid"),
        ({"dataset": [1, 2]}, "dataset", "Row 1 is not an object"),
        ({"dataset": "data.csv"}, "dataset", "POST the file to /v1/datasets"),
        ({"dataset": {"$upload": "data.csv"}}, "dataset", "timecourse run"),
    ],
)
def test_a_bad_request_names_its_field_and_stores_nothing(api, quick, change, field, words):
    def totals():
        return [api.http.get(f"/v1/{kind}").json()["total"] for kind in ("jobs", "datasets")]

    before, unseen = totals(), quick["dataset"] | {"unseen": quick["dataset"]["time"]}
    reply = api.http.post("/v1/analyses/gca", content=json.dumps(quick | {"dataset": unseen} | change))
    assert (reply.status_code, reply.json()["field"]) == (422, field)
    assert words in reply.json()["detail"]
    assert totals() == before


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "code"),
    [
        ("POST", "/v1/analyses/gca", b"{'a': 1}", 422, "invalid_json"),
        ("POST", "/v1/analyses/gca", b'{"outcome": "\xff"}', 422, "invalid_json"),
        ("POST", "/v1/analyses/gca", b"[]", 422, "invalid_request"),
        ("POST", "/v1/analyses/gca", b"\xef\xbb\xbf{}", 422, "invalid_request"),
        ("POST", "/v1/analyses/gca", "{}".encode("utf-16"), 422, "invalid_request"),
        ("POST", "/v1/analyses/GCA", b"{}", 404, "unknown_analysis"),
        ("GET", "/v1/analyses/gca", None, 405, "wrong_method"),
        ("GET", "/v1/job", None, 404, "unknown_route"),
        ("GET", "/v1/jobs/%00", None, 404, "unknown_job"),
        ("GET", "/v1/jobs?limit=0", None, 422, "invalid_request"),
    ],
)
def test_every_refusal_is_a_problem(api, refused, method, path, body, status, code):
    refused(api.http.request(method, path, content=body), status, code)


def test_retries_with_one_key_make_one_job(api, quick):
    key, before = keyed(), api.http.get("/v1/jobs").json()["total"]
    with ThreadPoolExecutor(8) as threads:
        ids = set(threads.map(lambda _: api.submit("gca", quick, **key).json()["id"], range(8)))
    again = api.submit("gca", dict(reversed(quick.items())), Prefer="wait=200", **key)
    assert (again.status_code, {again.json()["id"]}) == (200, ids)
    assert api.http.get("/v1/jobs").json()["total"] == before + 1


def test_a_key_serves_one_request_until_its_job_is_deleted(api, quick, refused):
    key = keyed()
    job = api.submit("gca", quick, **key).json()
    refused(api.submit("gca", quick | {"order": 1}, **key), 422, "idempotency_key_reused")
    api.http.delete(job["links"]["self"])
    assert api.submit("gca", quick | {"order": 1}, **key).status_code == 202
