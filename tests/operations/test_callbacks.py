"""Notices that a job has ended, sent to a receiver on loopback."""

import pytest
from standardwebhooks.webhooks import Webhook

from benchmarks.processes import eventually
from store.callbacks import is_allowed
from tests.operations.listener import SECRET, Listener
from tests.operations.sites import QUICK


def test_each_end_brings_one_signed_notice(site, listener):
    (first_path, first_hook), (second_path, second_hook) = listener.hook(), listener.hook()
    with site.frozen():
        succeeded, cancelled = site.submit(QUICK | first_hook), site.submit(QUICK | second_hook)
        site.cancel(cancelled)
        eventually(lambda: listener.received[second_path])
        assert not listener.received[first_path]
    for job, status, path in (succeeded, "succeeded", first_path), (cancelled, "cancelled", second_path):
        eventually(lambda job=job: site.events("callback_sent", job=job["id"]))
        ((body, headers),) = listener.received[path]
        notice = Webhook(SECRET).verify(body, headers)
        assert notice["type"] == f"job.{status}"
        assert notice["data"] == {"id": job["id"], "analysis": "gca", "status": status, "path": job["links"]["self"]}


def test_retries_survive_a_restart(site, listener):
    path, hook = listener.hook(503)
    job = site.submit(QUICK | hook)
    eventually(lambda: len(site.events("callback_failed", job=job["id"])) >= 2)  # the next try is 5 s away
    site.runner.popen.kill()
    site.runner.popen.wait()
    listener.statuses[path] = 204
    site.revive()
    eventually(lambda: site.events("callback_sent", job=job["id"]))
    assert len(listener.received[path]) >= 3
    assert {headers["webhook-id"] for _, headers in listener.received[path]} == {f"msg_{job['id']}"}
    Webhook(SECRET).verify(*listener.received[path][-1])


def test_no_redirect_is_followed_and_gone_ends_the_retries(laptop, listener):
    path, hook = listener.hook(302)
    job = laptop.submit(QUICK | hook)
    assert eventually(lambda: laptop.events("callback_failed", job=job["id"]))[0]["answer"] == 302
    listener.statuses[path] = 410
    eventually(lambda: laptop.events("callback_abandoned", job=job["id"]))
    assert not listener.received[f"{path}/moved"]


def test_an_unlisted_host_is_refused(laptop):
    with Listener() as unlisted:
        refusal = laptop.api.submit("gca", QUICK | unlisted.hook()[1])
    assert (refusal.status_code, refusal.json()["field"]) == (422, "callback_url")


def test_no_host_is_listed_by_default_and_unlisting_one_stops_its_notices(laptop, listener):
    path, hook = listener.hook()
    with laptop.frozen():
        job = laptop.submit(QUICK | hook)
        laptop.start(callback_hosts="")
    assert laptop.api.submit("gca", QUICK | hook).json()["code"] == "callback_not_allowed"
    assert eventually(lambda: laptop.events("callback_failed", job=job["id"]))[0]["answer"] == "host not listed"
    assert not listener.received[path]


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("https://lab.example/hook?run=1", True),
        ("http://LAB.example", True),
        ("https://lab.example:443/", True),
        ("http://other.example:9000/hook", True),
        ("http://other.example/hook", False),
        ("https://lab.example:8443/", False),
        ("https://lab.example.other.example/", False),
        ("https://lab.example@other.example/", False),
        ("https://other.example\\@lab.example/", False),
        ("https://lab.example/\r\nHost: other.example", False),
        ("https://lab.example/\n", False),
        ("ftp://lab.example/", False),
    ],
)
def test_a_url_must_name_a_listed_host_plainly(url, allowed):
    assert is_allowed(url, ("lab.example", "other.example:9000")) == allowed
