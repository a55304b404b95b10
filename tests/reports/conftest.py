import functools
import os
import shutil
import subprocess

import pytest

from benchmarks.reports import example_request


def _missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


@pytest.fixture(scope="session")
def program():
    """Find a program on PATH. Its absence skips the test, or fails it in CI."""
    return lambda name: shutil.which(name) or _missing(name)


@pytest.fixture(scope="session")
def r_with(program):
    """Find an Rscript that has these packages."""

    @functools.cache
    def find(*packages):
        probe = [program("Rscript"), "-e", "; ".join(f"invisible(find.package('{name}'))" for name in packages)]
        if subprocess.run(probe, capture_output=True).returncode:
            _missing(f"one of the R packages {packages}")
        return probe[0]

    return find


@pytest.fixture(scope="session")
def example(api):
    """Run a request of examples/requests, with any fields changed, and return its job."""

    def run(name, **changes):
        job = api.job(name.partition(".")[0], example_request(api, name) | changes)
        assert job["status"] == "succeeded", job["error"]
        return job

    return run


@pytest.fixture(scope="module")
def browser(program):
    """Not for the whole session: playwright keeps an event loop running in this thread."""
    from playwright.sync_api import sync_playwright

    path = program("chromium")
    offline = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=path, args=[*offline, "--disable-gpu", "--no-first-run"])
        yield launched
        launched.close()
