"""The compose file, as Compose itself reads it."""

import json
import os
import subprocess

import pytest

from benchmarks.processes import ROOT

PASSWORDS = {"POSTGRES_PASSWORD": "first", "REDIS_PASSWORD": "second"}


def config(program, variables):
    command = [program("docker-compose"), "--env-file", os.devnull, "config", "--format", "json"]
    return subprocess.run(
        command, cwd=ROOT, env={"PATH": os.environ["PATH"]} | variables, capture_output=True, text=True
    )


@pytest.mark.parametrize("name", PASSWORDS)
def test_no_password_has_a_default(program, name):
    refusal = config(program, PASSWORDS | {name: ""})
    assert refusal.returncode
    assert name in refusal.stderr


def test_only_the_api_is_published_and_whatever_stays_up_is_checked(program):
    services = json.loads(config(program, PASSWORDS).stdout)["services"]
    published = {name: service["ports"][0]["host_ip"] for name, service in services.items() if "ports" in service}
    assert published == {"api": "127.0.0.1"}
    assert [name for name, service in services.items() if "healthcheck" not in service] == ["migrate"]
