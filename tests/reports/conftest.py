import functools
import subprocess

import pytest


@pytest.fixture(scope="session")
def r_with(program, missing):
    """Find an Rscript that has these packages."""

    @functools.cache
    def find(*packages):
        probe = [program("Rscript"), "-e", "; ".join(f"invisible(find.package('{name}'))" for name in packages)]
        if subprocess.run(probe, capture_output=True).returncode:
            missing(f"one of the R packages {packages}")
        return probe[0]

    return find


@pytest.fixture(scope="session")
def example(api):
    """Run a request of examples/requests, with any fields changed, and return its job."""

    def run(name, **changes):
        job = api.job(name.partition(".")[0], api.example(name) | changes)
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
