"""A running service in either setting, and the means to harm it and to see what became of its jobs."""

import contextlib
import json

import psutil

from benchmarks.processes import ROOT, Process, Server, command, eventually, free_port
from schemas.gca.example import EXAMPLE_DESIGN

QUICK = EXAMPLE_DESIGN
LONG = QUICK | {"permutations": 100}
"""Soon over, but not in the quick lane."""

_USUAL = {"quick_processes": 0, "general_processes": 1, "job_threads": 1, "lease_seconds": 4, "log_format": "json"}
_PATIENCE_SECONDS = 300  # enough to compile the kernels on a busy machine


def has_ended(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


class Site:
    """`timecourse serve` alone or, given `postgres` and `redis`, with a `timecourse worker` beside it."""

    def __init__(self, folder, postgres=None, redis=None, **settings):
        self.folder, self.postgres, self.redis = folder, postgres, redis
        self._usual = _USUAL | settings
        if postgres:
            self._usual |= {"database_url": postgres.url(), "broker_url": redis.url()}
        self.settings = self._usual
        self._port = free_port()
        self._processes = []
        self.server = self.worker = None

    @property
    def api(self):
        return self.server.api

    @property
    def runner(self):
        """The process that runs the jobs."""
        return self.worker or self.server

    def start(self, **settings):
        """Start whatever is not running, and restart what runs with other settings."""
        if self._usual | settings != self.settings:
            self.stop()
            self.settings = self._usual | settings
        self.revive()

    def revive(self):
        if self.postgres and not (self.worker and self.worker.popen.poll() is None):
            self.worker = self.add_worker()
        if not (self.server and self.server.popen.poll() is None):
            self.server = self.add_server(self._port)

    def add_server(self, port=None):
        self._processes.append(Server(self.folder, port, **self.settings))
        return self._processes[-1]

    def add_worker(self):
        self._processes.append(Process(["worker"], self.folder / f"worker-{len(self._processes)}.log", **self.settings))
        return self._processes[-1]

    def stop(self):
        for process in self._processes:
            process.stop()

    def command(self, *arguments, **settings):
        return command(*arguments, **self.settings | {"data_dir": self.server.data_dir} | settings)

    def events(self, name, **fields):
        """Return the log lines, of any process, that have this event and these fields."""
        lines = [line for log in self.folder.glob("*.log") for line in log.read_text().splitlines(keepends=True)]
        events = [json.loads(line) for line in lines if line.startswith("{") and line.endswith("\n")]
        matching = [event for event in events if event.items() >= (fields | {"event": name}).items()]
        return sorted(matching, key=lambda event: event["time"])

    def fit_processes(self, runner=None):
        """Wait until a runner's fit processes are all warm, and return them."""

        def warm():
            ready = {event["pid"] for event in self.events("fit_process_ready")}
            found = [each for each in (runner or self.runner).tree() if each.pid in ready and not has_ended(each)]
            return len(found) == self.settings["quick_processes"] + self.settings["general_processes"] and found

        return eventually(warm, _PATIENCE_SECONDS)

    @contextlib.contextmanager
    def frozen(self):
        """Suspend the one fit process, so that the next job stays in mid-run however fast the machine is."""
        (fit,) = self.fit_processes()
        fit.suspend()
        try:
            yield fit
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                fit.resume()

    def submit(self, request=QUICK, analysis="gca", api=None):
        reply = (api or self.api).submit(analysis, request)
        assert reply.status_code == 202, reply.text
        return reply.json()

    def endless(self, api=None):
        """Submit a real fit that would take many minutes."""
        request = json.loads((ROOT / "examples/requests/gca.json").read_text())
        dataset = (api or self.api).upload((ROOT / "examples/data/target_looks.csv").read_bytes())
        return self.submit(request | {"dataset": dataset, "permutations": 100_000}, api=api)

    def until(self, job, api=None, **wanted):
        """Poll until the job has these values."""

        def reached():
            now = (api or self.api).http.get(job["links"]["self"]).json()
            there = now.items() >= wanted.items()
            assert there or now["status"] in ("queued", "running", 503), now
            return there and now

        return eventually(reached, _PATIENCE_SECONDS)

    def cancel(self, job, api=None):
        return (api or self.api).http.post(f"/v1/jobs/{job['id']}/cancel").raise_for_status().json()

    def assert_done_once(self, jobs, expected):
        for job in jobs:
            assert self.until(job, status="succeeded")["result"] == expected
        for job in jobs:
            assert len(eventually(lambda job=job: self.events("job_succeeded", job=job["id"]))) == 1
