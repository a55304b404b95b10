import os
import shutil

import pytest

from benchmarks.processes import ROOT, Server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """A real `timecourse serve`, for the whole session. Its output is in the file `server.log`."""
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="session")
def api(server):
    return server.api


@pytest.fixture(scope="session")
def shared():
    """Reference data and cases that are not the project's to ship."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("there is no reference data beside the project")
    return folder


@pytest.fixture(scope="session")
def missing():
    """Skip a test that lacks something, or fail it in CI, which installs everything."""
    return lambda what: (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


@pytest.fixture(scope="session")
def program(missing):
    """Find a program on PATH."""
    return lambda name: shutil.which(name) or missing(name)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and (running := getattr(item, "funcargs", {}).get("server")):
        report.sections.append(("The end of the server's log", running.log.read_text(encoding="utf-8")[-4000:]))
    return report
