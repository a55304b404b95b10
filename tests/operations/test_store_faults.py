"""Redis, PostgreSQL or the disk fails under a running service."""

import contextlib
import signal
import sqlite3

import psutil
import pytest

from benchmarks.processes import eventually
from tests.operations.sites import QUICK

NEW_TABLE = b"a,b\n" + b"".join(b"%d,%d\n" % (row, row**3 % 9973) for row in range(5000))


def assert_unready(site, part):
    reply = site.api.http.get("/readyz")
    assert reply.status_code == 503
    assert reply.json()["detail"] == f"No answer from the {part}."
    assert site.api.http.get("/healthz").is_success


def assert_recovers(site):
    health = site.settings["health_file"]
    health.unlink(missing_ok=True)
    eventually(lambda: site.api.http.get("/readyz").is_success and health.exists())


def test_jobs_are_accepted_while_redis_is_stopped(cluster, expected):
    with cluster.frozen():
        jobs = [cluster.until(cluster.submit(), status="running"), cluster.submit()]
        cluster.redis.stop()
        jobs += [cluster.submit(), cluster.submit()]
    assert_unready(cluster, "broker")
    cluster.assert_done_once(jobs[:1], expected)
    cluster.redis.start()
    cluster.assert_done_once(jobs, expected)
    assert_recovers(cluster)


def test_jobs_are_accepted_while_redis_hangs(cluster, expected):
    cluster.assert_done_once([cluster.submit()], expected)
    cluster.redis.popen.send_signal(signal.SIGSTOP)
    try:
        replies = [cluster.api.http.post("/v1/analyses/gca", json=QUICK, timeout=20) for _ in range(3)]
        assert_unready(cluster, "broker")
    finally:
        cluster.redis.popen.send_signal(signal.SIGCONT)
    cluster.assert_done_once([reply.json() for reply in replies], expected)


def test_wiping_redis_loses_no_job(cluster, expected):
    with cluster.frozen():
        jobs = [cluster.until(cluster.submit(), status="running"), *(cluster.submit() for _ in range(3))]
        eventually(lambda: cluster.redis.ask("LLEN", "timecourse.quick") >= 3)
        cluster.redis.ask("FLUSHALL")
    cluster.assert_done_once([*jobs, cluster.submit()], expected)


def test_workers_resume_after_redis_has_refused_commands(cluster, expected):
    cluster.assert_done_once([cluster.submit()], expected)
    cluster.redis.ask("ACL", "SETUSER", "default", "-brpop")
    try:
        job = eventually(lambda: cluster.redis.ask("ACL", "LOG") and cluster.submit())
    finally:
        cluster.redis.ask("ACL", "SETUSER", "default", "+brpop")
    cluster.assert_done_once([job], expected)


def test_a_result_outlasts_a_crash_of_postgresql(cluster, expected):
    with cluster.frozen():
        jobs = [cluster.until(cluster.submit(), status="running"), cluster.submit()]
        cluster.postgres.stop()
    assert_unready(cluster, "database")
    refusal = cluster.api.submit("gca", QUICK)
    assert (refusal.status_code, refusal.json()["code"]) == (503, "database_unavailable")
    assert "Retry-After" in refusal.headers
    eventually(lambda: cluster.events("database_error", job=jobs[0]["id"]))
    cluster.postgres.start()
    cluster.assert_done_once([*jobs, cluster.submit()], expected)
    assert cluster.until(jobs[0], status="succeeded")["attempts"] == 1
    assert_recovers(cluster)


@contextlib.contextmanager
def full_disk(site):
    """Make every write fail as it would on a full disk, without filling one."""
    if site.postgres:
        site.postgres.ask(
            "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';"
            "CREATE TRIGGER refuse BEFORE INSERT OR UPDATE ON jobs FOR EACH ROW EXECUTE FUNCTION refuse();"
            "CREATE TRIGGER refuse BEFORE INSERT OR UPDATE ON datasets FOR EACH ROW EXECUTE FUNCTION refuse()"
        )
        try:
            yield
        finally:
            site.postgres.ask("DROP FUNCTION refuse CASCADE")
    elif hasattr(psutil, "RLIMIT_FSIZE"):
        server = site.server.tree()[0]
        soft, hard = server.rlimit(psutil.RLIMIT_FSIZE)
        server.rlimit(psutil.RLIMIT_FSIZE, (0, hard))
        try:
            yield
        finally:
            server.rlimit(psutil.RLIMIT_FSIZE, (soft, hard))
    else:
        pytest.skip("this system cannot limit another process's files")


def test_a_full_disk_refuses_new_work_and_damages_nothing(site, expected):
    earlier = site.api.job("gca", QUICK)
    with site.frozen() as fit:
        jobs = [site.until(site.submit(), status="running"), site.submit()]
        with full_disk(site):
            fit.resume()
            for refusal in site.api.submit("gca", QUICK), site.api.http.post("/v1/datasets", content=NEW_TABLE):
                assert (refusal.status_code, refusal.json()["code"]) == (507, "disk_full")
            assert site.api.http.get(jobs[0]["links"]["self"], headers={"Prefer": "wait=2"}).json()["error"] is None
            assert site.until(earlier, status="succeeded") == earlier
    site.assert_done_once([*jobs, site.submit()], expected)
    site.api.upload(NEW_TABLE)
    if not site.postgres:
        with contextlib.closing(sqlite3.connect(site.server.data_dir / "timecourse.sqlite")) as database:
            assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.settings(min_free_disk_mb=2**40)
def test_a_nearly_full_disk_refuses_new_work_early(laptop):
    for refusal in laptop.api.submit("gca", QUICK), laptop.api.http.post("/v1/datasets", content=b"new\n1\n"):
        assert (refusal.status_code, refusal.json()["code"]) == (507, "disk_full")
    assert laptop.api.http.get("/v1/jobs").is_success
