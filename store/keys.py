"""Access keys. A key is 256 random bits, so a plain hash is enough to store it safely."""

import hashlib
import secrets
import time
from typing import Any

from sqlalchemy import Row, bindparam, select, update

from store.database import Database
from store.models import keys

_OWNER = select(keys.c.name).where(keys.c.hash == bindparam("hash"))


def _new_key() -> str:
    return f"tc_{secrets.token_urlsafe(32)}"


def _hash(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


class Keys:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, name: str) -> str | None:
        """Return a new key, or None if the name is taken."""
        key = _new_key()
        query = self._database.insert_if_new(keys).values(name=name, hash=_hash(key), created_at=time.time())
        with self._database.write() as connection:
            return key if connection.scalar(query.returning(keys.c.name)) else None

    def _set_hash(self, name: str, value: str | None) -> bool:
        with self._database.write() as connection:
            return connection.execute(update(keys).where(keys.c.name == name).values(hash=value)).rowcount > 0

    def rotate(self, name: str) -> str | None:
        """Replace a key and keep what it owns. Return None if there is no such name."""
        key = _new_key()
        return key if self._set_hash(name, _hash(key)) else None

    def revoke(self, name: str) -> bool:
        return self._set_hash(name, None)

    def owner_of(self, key: str) -> str | None:
        with self._database.read() as connection:
            return connection.execute(_OWNER, {"hash": _hash(key)}).scalar()

    def all(self) -> list[Row[Any]]:
        query = select(keys.c.name, keys.c.created_at, keys.c.hash.is_not(None).label("active")).order_by(keys.c.name)
        with self._database.read() as connection:
            return list(connection.execute(query))
