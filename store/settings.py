"""Settings, read from TIMECOURSE_* environment variables. docs/deployment.md describes each."""

import base64
import os
from pathlib import Path
from typing import Annotated, Literal, Self

import psutil
from platformdirs import user_data_path
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

MB = 2**20
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_SHORTEST_SECRET_BYTES = 24


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="TIMECOURSE_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 8000
    require_keys: bool = False

    data_dir: Path = user_data_path("timecourse", appauthor=False)
    database_url: SecretStr | None = None
    broker_url: SecretStr | None = None
    min_free_disk_mb: NonNegativeInt = 200
    expire_days: PositiveFloat | None = None

    quick_processes: NonNegativeInt = min(4, max(1, CORES // 4))
    general_processes: NonNegativeInt = min(8, max(1, CORES // 4))
    job_threads: PositiveInt | None = None
    precompile: bool = True

    max_queued_jobs: PositiveInt = 5_000
    job_seconds: PositiveFloat = 12 * 3600
    job_memory_mb: PositiveInt = psutil.virtual_memory().total * 3 // 4 // MB
    quick_seconds: PositiveFloat = 30
    lease_seconds: PositiveFloat = 30

    callback_hosts: Annotated[tuple[str, ...], NoDecode] = ()
    callback_secret: SecretStr | None = None

    health_file: Path | None = None
    log_format: Literal["text", "json"] = "text"
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @field_validator("callback_hosts", mode="before")
    @classmethod
    def _split_hosts(cls, hosts: object) -> object:
        return hosts.lower().replace(",", " ").split() if isinstance(hosts, str) else hosts

    @field_validator("broker_url")
    @classmethod
    def _check_broker(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("redis://", "rediss://")):
            raise ValueError("it must look like redis://:password@host/0")
        return url

    @field_validator("callback_secret")
    @classmethod
    def _check_secret(cls, secret: SecretStr | None) -> SecretStr | None:
        if secret:
            key = base64.b64decode(secret.get_secret_value().removeprefix("whsec_"), validate=True)
            if len(key) < _SHORTEST_SECRET_BYTES:
                raise ValueError("it is too short; make one with `openssl rand -base64 32`")
        return secret

    @model_validator(mode="after")
    def _check_pairs(self) -> Self:
        if (self.database_url is None) != (self.broker_url is None):
            raise ValueError("set both TIMECOURSE_DATABASE_URL and TIMECOURSE_BROKER_URL, or neither")
        if self.callback_hosts and not self.callback_secret:
            raise ValueError("TIMECOURSE_CALLBACK_HOSTS needs TIMECOURSE_CALLBACK_SECRET, to sign the notices")
        if self.embedded and not self.general_processes:
            raise ValueError("TIMECOURSE_GENERAL_PROCESSES must be 1 or more, or long jobs would never run")
        if not self.quick_processes + self.general_processes:
            raise ValueError("TIMECOURSE_QUICK_PROCESSES and TIMECOURSE_GENERAL_PROCESSES cannot both be 0")
        return self

    @property
    def embedded(self) -> bool:
        """Whether one process holds the API, the broker and the worker."""
        return self.broker_url is None

    @property
    def threads_per_job(self) -> int:
        return self.job_threads or max(1, CORES // max(1, self.general_processes))
