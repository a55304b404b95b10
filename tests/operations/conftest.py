import contextlib
import sys

import pytest

from benchmarks.processes import eventually
from benchmarks.stores import Postgres, Redis
from tests.operations.listener import SECRET, Listener
from tests.operations.sites import QUICK, Site

collect_ignore_glob = ["test_*.py"] if sys.platform == "win32" else []  # the faults are POSIX signals


@pytest.fixture(scope="session")
def postgres(program):
    for name in Postgres.programs:
        program(name)
    with Postgres() as running:
        yield running


@pytest.fixture(scope="session")
def redis(program):
    program(*Redis.programs)
    with Redis() as running:
        yield running


@pytest.fixture(scope="session")
def listener():
    with Listener() as running:
        yield running


@pytest.fixture(scope="session")
def embedded_site(tmp_path_factory, listener):
    site = Site(tmp_path_factory.mktemp("embedded"), callback_hosts=listener.host, callback_secret=SECRET)
    yield site
    site.stop()


@pytest.fixture(scope="session")
def shared_site(tmp_path_factory, listener, postgres, redis):
    folder = tmp_path_factory.mktemp("shared")
    settings = {"callback_hosts": listener.host, "callback_secret": SECRET, "health_file": folder / "health"}
    site = Site(folder, postgres, redis, **settings)
    yield site
    site.stop()


@pytest.fixture(scope="session")
def expected(embedded_site):
    """The result of the quick fit when nothing goes wrong."""
    embedded_site.revive()
    return embedded_site.api.analyse("gca", QUICK)


@contextlib.contextmanager
def _lent(site, request):
    """Tests share their processes, since starting them takes most of the time. `settings` marks restart them."""
    if "expected" in request.fixturenames:
        request.getfixturevalue("expected")
    for store in filter(None, (site.postgres, site.redis)):
        store.start()
    marker = request.node.get_closest_marker("settings")
    site.start(**marker.kwargs if marker else {})
    eventually(lambda: site.api.http.get("/readyz").is_success)
    yield site
    if site.server.popen.poll() is None and not site.api.http.is_closed:
        for status in "queued", "running":  # what a failed test left must not block the next
            for job in site.api.http.get("/v1/jobs", params={"status": status}).json().get("items", ()):
                site.cancel(job)


@pytest.fixture(params=["embedded_site", "shared_site"], ids=["embedded", "shared"])
def site(request):
    with _lent(request.getfixturevalue(request.param), request) as lent:
        yield lent


@pytest.fixture
def laptop(request, embedded_site):
    with _lent(embedded_site, request) as lent:
        yield lent


@pytest.fixture
def cluster(request, shared_site):
    with _lent(shared_site, request) as lent:
        yield lent


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    for site in getattr(item, "funcargs", {}).values():
        if report.failed and isinstance(site, Site):
            report.sections += [(log.name, log.read_text()[-2500:]) for log in {site.server.log, site.runner.log}]
    return report
