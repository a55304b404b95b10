"""The pages, in Chromium."""

import subprocess

import polars as pl
import pytest
from playwright.sync_api import expect

from benchmarks.processes import COMMAND, ROOT, Api, Server, environment
from schemas.mixture.request import EXAMPLE

IMAGE, SCRIPT = '<img src=x onerror="window.ran=1">', "</pre><script>window.ran=1</script>"
MATHS, CHINESE = r"_$\bad{$ &amp;", "高频词"
LONG_JOB = EXAMPLE | {"draws": 20_000, "chains": 8}


@pytest.fixture
def visit(browser):
    """Open a page. Whatever the console complains of, a broken policy included, fails the test."""
    contexts, faults = [], []

    def open_page(url, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error.message))
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture(scope="module")
def marked_up(api):
    frame = pl.read_csv(ROOT / "examples" / "data" / "target_looks.csv").filter(pl.col("Subject") <= "S12")
    frame = frame.with_columns(
        pl.col("Frequency").replace({"High": MATHS, "Low": CHINESE}), pl.col("Subject").replace({"S01": "<b>$1$\x07"})
    )
    dataset = api.upload(frame.rename({"Proportion": IMAGE, "Frequency": SCRIPT}).write_csv().encode())
    request = {"outcome": IMAGE, "time": "Time", "participant": "Subject", "conditions": [SCRIPT], "random_order": 0}
    return api.job("gca", request | {"dataset": dataset})


def test_markup_in_a_report_stays_text(api, visit, marked_up):
    page = visit(api.url + marked_up["links"]["report"])
    expect(page.locator("#methods")).to_contain_text(IMAGE)
    expect(page.locator("#results")).to_contain_text(SCRIPT)
    expect(page.locator("#warnings")).to_contain_text("<script>")
    expect(page.locator("#table-pairwise")).to_contain_text(MATHS)
    expect(page.locator("#script")).to_contain_text(SCRIPT)
    expect(page.locator("#results i")).to_contain_text(["F", "p"])
    assert page.locator("script, b, img:not(figure > img)").count() == 0
    assert page.evaluate("window.ran") is None


@pytest.mark.parametrize(
    ("figure", "labels"), [("curves", {IMAGE, SCRIPT, MATHS, CHINESE}), ("participants", {"<b>$1$ ", MATHS})]
)
def test_markup_in_a_figure_stays_text(api, visit, marked_up, figure, labels):
    page = visit(api.url + marked_up["links"]["plots"][figure])
    assert labels <= set(page.evaluate("[...document.querySelectorAll('text')].map(text => text.textContent)"))
    assert page.evaluate("document.querySelectorAll('script, img, parsererror').length") == 0


def test_a_saved_report_needs_nothing_else(api, visit, marked_up, tmp_path):
    saved = tmp_path / "report.html"
    saved.write_bytes(api.http.get(marked_up["links"]["report"]).content)
    page = visit(saved.as_uri(), offline=True, viewport={"width": 400, "height": 800})
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4
    assert page.evaluate("document.documentElement.scrollWidth") == 400
    assert page.evaluate("getComputedStyle(document.body).margin") == "0px"
    page.locator("#results").fill("My own words.")
    expect(page.locator("#results")).to_have_text("My own words.")


@pytest.mark.parametrize("is_home", [True, False])
def test_the_policy_stops_a_script_that_slips_in(api, browser, marked_up, is_home):
    page = browser.new_page()
    page.goto(api.url + ("/" if is_home else marked_up["links"]["report"]))
    page.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran = 1'}))")
    assert page.evaluate("window.ran") is None
    page.close()


def test_the_list_follows_jobs_without_a_reload(api, visit, example):
    page = visit(api.url)
    running = page.locator(f'[data-job="{api.submit("mixture", LONG_JOB).raise_for_status().json()["id"]}"]')
    expect(running.locator("progress")).to_be_visible(timeout=120_000)
    running.get_by_role("button", name="Cancel").click()
    expect(running).to_contain_text("cancelled")

    constant = {"Subject": list("aabb"), "Time": [0, 1, 0, 1], IMAGE: [1] * 4}
    failed = api.job(
        "gca", {"dataset": constant, "outcome": IMAGE, "time": "Time", "participant": "Subject", "order": 0}
    )
    expect(page.locator(f'[data-job="{failed["id"]}"]')).to_contain_text(IMAGE)
    assert page.locator("img").count() == 0

    page.locator(f'[data-job="{example("clusters")["id"]}"]').get_by_role("link", name="Report").click()
    expect(page.locator("h1")).to_have_text("Cluster-based permutation tests", timeout=60_000)


def test_the_pages_work_with_keys(visit, tmp_path):
    def key_for(name):
        command = [*COMMAND, "keys", "create", name, "--data-dir", tmp_path / "data"]
        return subprocess.run(command, env=environment(), cwd=ROOT, capture_output=True, text=True).stdout.strip()

    mine, theirs = key_for("mine"), key_for("theirs")
    with Server(tmp_path, require_keys=True, quick_processes=0) as server:
        url, owner = server.api.url, Api(server.api.url, mine)
        schema = owner.http.get("/openapi.json").json()["paths"]["/v1/analyses/clusters"]["post"]["requestBody"]
        job = owner.job("clusters", schema["content"]["application/json"]["example"])
        owner.http.close()
        page = visit(url, http_credentials={"username": "", "password": mine})
        page.get_by_role("link", name="Report").click()
        expect(page.locator("figure")).to_have_count(2, timeout=60_000)
        expect(visit(url.replace("//", f"//key:{theirs}@")).locator("#notice")).to_contain_text("no jobs")

        for path in (job["links"]["report"], job["links"]["plots"]["curves"]):
            assert server.api.http.get(path).status_code == 401
            assert server.api.http.get(path, headers={"Authorization": f"Bearer {theirs}"}).status_code == 404
        for context in page.context.browser.contexts:
            context.close()  # before the server stops answering their polls
