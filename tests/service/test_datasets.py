import csv
import gzip
import io
import json

import polars as pl
import pytest

CSV = b"id,time,looks,note\n007,0,0.25,a\n007,50,-0.5,\n1.10,100,,b\n"
COLUMNS = {"id": ["007", "007", "1.10"], "time": [0, 50, 100], "looks": [0.25, -0.5, None], "note": ["a", None, "b"]}
FRAME = pl.DataFrame(COLUMNS)


def parquet():
    FRAME.write_parquet(file := io.BytesIO())
    return file.getvalue()


def downloaded(api, dataset):
    reply = api.http.get(f"/v1/datasets/{dataset}/rows?format=csv")
    assert reply.headers["content-type"].startswith("text/csv")
    return list(csv.reader(io.StringIO(reply.content.decode("utf-8-sig"), newline="")))


def test_an_upload_is_described(api):
    reply = api.http.post("/v1/datasets", content=CSV)
    dataset = reply.json()
    assert (reply.status_code, dataset["rows"]) == (201, 3)
    _, time, looks, note = dataset["columns"]
    assert (time["name"], time["type"], time["range"], time["missing"]) == ("time", "number", [0, 100], 0)
    assert (looks["range"], looks["missing"]) == ([-0.5, 0.25], 1)
    assert (note["type"], note["levels"], note["missing"]) == ("text", ["a", "b"], 1)
    assert api.http.get(reply.headers["location"]).json() == dataset


@pytest.mark.parametrize(
    "body",
    [
        pytest.param({"content": CSV.replace(b",", b"\t")}, id="tsv"),
        pytest.param({"content": gzip.compress(CSV), "headers": {"Content-Encoding": "gzip"}}, id="gzip"),
        pytest.param({"content": iter([CSV[:9], CSV[9:]])}, id="chunked"),
        pytest.param({"content": CSV, "headers": {"Content-Type": "application/x-www-form-urlencoded"}}, id="curl"),
        pytest.param({"content": parquet()}, id="parquet"),
        pytest.param({"files": {"any": ("gaze.xls", CSV)}, "data": {"comment": "pilot"}}, id="form"),
        pytest.param({"json": COLUMNS}, id="columns"),
        pytest.param({"json": FRAME.to_dicts()}, id="rows"),
    ],
)
def test_the_same_content_has_the_same_id(api, body):
    assert api.http.post("/v1/datasets", **body).json()["id"] == api.upload(CSV)


def test_other_content_has_another_id(api):
    changed = [CSV, CSV.replace(b"007", b"7"), CSV.replace(b"note", b"Note"), CSV.replace(b"-0.5", b"0.5")]
    assert len(set(map(api.upload, changed))) == len(changed)


def test_every_download_uploads_as_the_same_table(api):
    dataset = api.upload(CSV)
    for kind in ("csv", "parquet"):
        assert api.upload(api.http.get(f"/v1/datasets/{dataset}/rows?format={kind}").content) == dataset


def test_rows_come_in_pages(api):
    first = api.http.get(f"/v1/datasets/{api.upload(CSV)}/rows?limit=2").json()
    second = api.http.get(first["next"]).json()
    assert (first["total"], second["next"]) == (3, None)
    assert first["items"] + second["items"] == FRAME.to_dicts()


def test_csv_keeps_text_from_becoming_a_formula_and_numbers_from_becoming_text(api):
    formulas = ["=1+1", "+cmd|x", "-beaker-", "@SUM(A1)", "-2+3"]
    harmless = ["-3.5", "-1e-3", "-", 'a "b",\nc', "naïve", "a=b"]
    texts = formulas + harmless
    table = {"=name": texts, "^x$": [-1.5] * len(texts)}
    header, *rows = downloaded(api, api.upload(json.dumps(table).encode()))
    assert header == ["'=name", "^x$"]
    assert rows == [[text, "-1.5"] for text in [f"'{text}" for text in formulas] + harmless]


def test_only_csv_with_accents_has_a_byte_order_mark(api):
    for word, start in ("cafe", b"word"), ("café", b"\xef\xbb\xbfword"):
        dataset = api.upload(f"word,n\n{word},1\n".encode())
        assert api.http.get(f"/v1/datasets/{dataset}/rows?format=csv").content.startswith(start)


def test_a_large_table_comes_back_whole(api):
    rows = 1_100_000  # past what is kept in memory while it arrives, and what is written at once
    content = pl.select(a=pl.int_range(rows), b=-pl.int_range(rows)).write_csv().encode()
    assert api.http.get(f"/v1/datasets/{api.upload(content)}/rows?format=csv").content == content


def test_datasets_are_listed_newest_first(api):
    ids = [api.upload(f"listed,n\nx,{n}\n".encode()) for n in range(3)]
    first = api.http.get("/v1/datasets?limit=2").json()
    second = api.http.get(first["next"]).json()
    assert [item["id"] for item in first["items"] + second["items"]][:3] == ids[::-1]


def test_a_deleted_dataset_is_gone(api, quick, refused):
    dataset = api.upload(json.dumps(quick["dataset"] | {"doomed": quick["dataset"]["time"]}).encode())
    job = api.job("gca", quick | {"dataset": dataset})
    assert api.http.delete(f"/v1/datasets/{dataset}").status_code == 204
    for method, path in ("GET", ""), ("GET", "/rows"), ("DELETE", ""):
        refused(api.http.request(method, f"/v1/datasets/{dataset}{path}"), 404, "unknown_dataset")
    assert refused(api.submit("gca", quick | {"dataset": dataset}), 422, "unknown_dataset")["field"] == "dataset"
    assert api.http.get(job["links"]["self"]).json() == job


def test_a_dataset_outlives_the_jobs_that_need_it(api, start_slow, refused):
    job = start_slow(api, until_running=False)
    assert job["id"] in refused(api.http.delete(f"/v1/datasets/{job['dataset']}"), 409, "dataset_in_use")["detail"]


@pytest.mark.parametrize(
    ("body", "status", "code"),
    [
        ({"content": b""}, 422, "empty_table"),
        ({"content": b"%PDF-1.7"}, 422, "unsupported_format"),
        ({"json": {"a": [1], "b": [1, 2]}}, 422, "ragged_table"),
        ({"files": {"file": (None, b"data.csv")}}, 422, "no_file"),
        ({"files": [("a", ("a.csv", CSV)), ("b", ("b.csv", CSV))]}, 400, "bad_request"),
        ({"content": CSV, "headers": {"Content-Type": "multipart/form-data"}}, 400, "bad_request"),
        ({"content": CSV, "headers": {"Content-Type": "multipart/form-data; boundary=x"}}, 400, "bad_request"),
    ],
)
def test_a_bad_upload_is_refused(api, refused, body, status, code):
    refused(api.http.post("/v1/datasets", **body), status, code)
