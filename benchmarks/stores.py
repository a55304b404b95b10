"""A scratch PostgreSQL and Redis on loopback, from programs on PATH, which may be stopped and started again."""

import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, Self

import psycopg
import redis

from benchmarks.processes import eventually, free_port


class Daemon:
    programs: tuple[str, ...]
    stop_signal = "SIGTERM"
    popen: subprocess.Popen[bytes]

    def __init__(self) -> None:
        self.port = free_port()
        self.folder = Path(mkdtemp(prefix="timecourse-store-"))
        self._account: dict[str, Any] = {}
        self._running = False

    def command(self) -> list[str]:
        raise NotImplementedError

    def ping(self) -> object:
        raise NotImplementedError

    def start(self) -> None:
        """Start the server unless it runs, and wait until it answers."""
        if not self._running:
            with (self.folder / "log").open("ab") as log:
                self.popen = subprocess.Popen(self.command(), cwd=self.folder, stdout=log, stderr=log, **self._account)
            self._running = True
        eventually(self._answers)

    def _answers(self) -> object:
        assert self.popen.poll() is None, (self.folder / "log").read_text()
        with contextlib.suppress(psycopg.OperationalError, redis.RedisError):
            return self.ping()
        return None

    def stop(self) -> None:
        self.popen.send_signal(signal.Signals[self.stop_signal])
        self.popen.wait(60)
        self._running = False

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self.folder)


class Redis(Daemon):
    programs = ("redis-server",)

    def command(self) -> list[str]:
        return ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    def url(self) -> str:
        return f"redis://127.0.0.1:{self.port}/0"

    def ask(self, *words: str) -> Any:
        with redis.Redis.from_url(self.url()) as client:
            return client.execute_command(*words)

    def ping(self) -> object:
        return self.ask("PING")


class Postgres(Daemon):
    programs = ("initdb", "postgres")
    stop_signal = "SIGQUIT"  # as abrupt as a crash: the next start replays the log

    def __init__(self) -> None:
        super().__init__()
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            self._account = {"user": "nobody"}
            shutil.chown(self.folder, "nobody")
        command = ["initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True, **self._account)

    def command(self) -> list[str]:
        return ["postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def ask(self, statement: str) -> str | None:
        with psycopg.connect(self.url(), autocommit=True) as connection:
            return connection.execute(statement.encode()).statusmessage

    def ping(self) -> object:
        return self.ask("SELECT 1")
