"""Stored tables. Each owner has its own copy, so no reply or delay shows what another has uploaded."""

import time
from typing import Any

from pydantic_core import from_json
from sqlalchemy import Connection, Row, bindparam, delete, exists, func, select

from schemas.datasets import Dataset, DatasetSummary
from schemas.jobs import UNFINISHED
from schemas.table import Table
from store.database import Database
from store.models import datasets, job_datasets, jobs
from store.packing import Packed, TableCache

_SUMMARY = (datasets.c.id, datasets.c.rows, datasets.c.bytes, datasets.c.created_at)
_THE_ONE = (datasets.c.owner == bindparam("owner")) & (datasets.c.id == bindparam("id"))
_EXISTS = select(datasets.c.id).where(_THE_ONE)
_DESCRIPTION = select(*_SUMMARY, datasets.c["columns"]).where(_THE_ONE)
_PARQUET = select(datasets.c.parquet).where(_THE_ONE)
_IS_USER = (
    (job_datasets.c.dataset_id == datasets.c.id)
    & (job_datasets.c.job_id == jobs.c.id)
    & (jobs.c.owner == datasets.c.owner)
)


class Datasets:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._insert = database.insert_if_new(datasets)
        self.cache = TableCache()

    def insert(self, connection: Connection, owner: str, packed: Packed) -> None:
        values = vars(packed) | {"owner": owner, "bytes": len(packed.parquet), "created_at": time.time()}
        connection.execute(self._insert, values)

    def add(self, owner: str, packed: Packed) -> None:
        self._database.require_room(len(packed.parquet))
        with self._database.write() as connection:
            self.insert(connection, owner, packed)

    def _first(self, query: Any, owner: str, dataset_id: str) -> Row[Any] | None:
        with self._database.read() as connection:
            return connection.execute(query, {"owner": owner, "id": dataset_id}).first()

    def describe(self, owner: str, dataset_id: str) -> Dataset | None:
        row = self._first(_DESCRIPTION, owner, dataset_id)
        return Dataset.model_validate(row._asdict() | {"columns": from_json(row.columns)}) if row else None

    def parquet(self, owner: str, dataset_id: str) -> bytes | None:
        row = self._first(_PARQUET, owner, dataset_id)
        return row.parquet if row else None

    def table(self, owner: str, dataset_id: str) -> Table | None:
        if table := self.cache.get(owner, dataset_id):
            return table if self._first(_EXISTS, owner, dataset_id) else None
        parquet = self.parquet(owner, dataset_id)
        return self.cache.open(owner, dataset_id, parquet) if parquet else None

    def page(self, owner: str, offset: int, limit: int) -> tuple[list[DatasetSummary], int]:
        owned = datasets.c.owner == owner
        query = select(*_SUMMARY).where(owned).order_by(datasets.c.created_at.desc(), datasets.c.id)
        with self._database.read() as connection:
            rows = connection.execute(query.offset(offset).limit(limit)).all()
            total = connection.execute(select(func.count()).where(owned)).scalar_one()
        return [DatasetSummary.model_validate(row._asdict()) for row in rows], total

    def unfinished_users(self, owner: str, dataset_id: str) -> list[str]:
        query = select(jobs.c.id).where(_THE_ONE, _IS_USER, jobs.c.status.in_(UNFINISHED))
        with self._database.read() as connection:
            return list(connection.scalars(query, {"owner": owner, "id": dataset_id}))

    def delete(self, owner: str, dataset_id: str) -> bool:
        """Delete a dataset, unless an unfinished job needs it."""
        query = delete(datasets).where(_THE_ONE, ~exists().where(_IS_USER, jobs.c.status.in_(UNFINISHED)))
        with self._database.write() as connection:
            return connection.execute(query, {"owner": owner, "id": dataset_id}).rowcount > 0

    def renew(self, owner: str, dataset_id: str) -> bool:
        """Restart the time to expiry of a dataset that was uploaded again. Return False if it is new."""
        the_one = (datasets.c.owner == owner) & (datasets.c.id == dataset_id)
        with self._database.write() as connection:
            return connection.execute(datasets.update().where(the_one).values(created_at=time.time())).rowcount > 0

    def expire(self, before: float) -> int:
        """Delete old datasets that no remaining job used or made."""
        query = delete(datasets).where(datasets.c.created_at < before, ~exists().where(_IS_USER))
        with self._database.write() as connection:
            return connection.execute(query).rowcount
