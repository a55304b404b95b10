"""Connections to SQLite or PostgreSQL, and the schema's version."""

import shutil
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from sqlalchemy import URL, Connection, Double, Engine, Insert, Table, create_engine, event, inspect, make_url, text
from sqlalchemy.sql import ColumnElement, literal_column

from store.errors import DiskFullError, StartupError
from store.models import REVISION, metadata
from store.settings import MB, Settings

DATABASE_FILE = "timecourse.sqlite"
_MIGRATION_LOCK = 0x7C0_0A5E
_SQLITE_PRAGMAS = (
    "auto_vacuum=FULL",
    "journal_mode=WAL",
    f"journal_size_limit={16 * MB}",
    "synchronous=FULL",
    "foreign_keys=ON",
)


def _sqlite(folder: Path) -> Engine:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    url = URL.create("sqlite", database=str(folder / DATABASE_FILE))
    engine = create_engine(url, connect_args={"timeout": 60}, pool_size=16, max_overflow=-1, hide_parameters=True)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        is_new = connection.execute("PRAGMA page_count").fetchone() == (0,)
        # Setting auto_vacuum writes to the file, and only a new file needs it.
        for pragma in _SQLITE_PRAGMAS[0 if is_new else 1 :]:
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgresql(address: str) -> Engine:
    if not address.startswith("postgres"):
        raise StartupError("TIMECOURSE_DATABASE_URL must look like postgresql://user:password@host/database.")
    return create_engine(
        make_url(address).set(drivername="postgresql+psycopg"),
        connect_args={"connect_timeout": 3, "keepalives_idle": 10, "tcp_user_timeout": 30_000},
        pool_pre_ping=True,
        pool_size=10,
        max_overflow=5,
        hide_parameters=True,
    )


class Database:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        url = settings.database_url
        self._is_sqlite = url is None
        self.engine = _postgresql(url.get_secret_value()) if url else _sqlite(settings.data_dir)
        self._reader = self.engine.execution_options(isolation_level="AUTOCOMMIT") if url else self.engine
        # SQLite makes a second writer sleep and poll; a lock hands over at once.
        self._writing = nullcontext() if url else threading.Lock()
        clock = "extract(epoch from clock_timestamp())" if url else "((julianday('now') - 2440587.5) * 86400)"
        self.now: ColumnElement[float] = literal_column(clock, Double)
        """The database's clock, so that leases do not depend on each machine's."""

    def read(self) -> Connection:
        return self._reader.connect()

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self._writing, self.engine.begin() as connection:
            yield connection

    def insert_if_new(self, table: Table) -> Insert:
        if self._is_sqlite:
            from sqlalchemy.dialects import sqlite

            return sqlite.insert(table).on_conflict_do_nothing()
        from sqlalchemy.dialects import postgresql

        return postgresql.insert(table).on_conflict_do_nothing()

    def require_room(self, size: int = 0) -> None:
        """Refuse new work early, so that accepted jobs can still store their results."""
        if self._is_sqlite:
            # New bytes are written twice: to the log, then to the database.
            needed = self._settings.min_free_disk_mb * MB + 2 * size
            if shutil.disk_usage(self._settings.data_dir).free < needed:
                raise DiskFullError

    def ping(self) -> None:
        with self.read() as connection:
            connection.execute(text("SELECT 1"))

    def migrate(self) -> None:
        """Bring the schema up to date. Safe when several processes start at once."""
        with self.write() as connection:
            if _revision(connection) == REVISION:
                return
            if self._is_sqlite:
                # SQLite alters a table by copying and dropping it, and the drop must not cascade.
                connection.exec_driver_sql("PRAGMA foreign_keys=OFF")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
            if _revision(connection) is None:
                _create(connection)
            else:
                upgrade(connection)
        self.engine.dispose()  # so that no connection stays without foreign keys


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return str(connection.scalar(text("SELECT version_num FROM alembic_version")))


def _create(connection: Connection) -> None:
    """Make what the migrations would make (a test holds that), without the half second that Alembic takes to load."""
    metadata.create_all(connection)
    connection.execute(text("CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY)"))
    connection.execute(text("INSERT INTO alembic_version VALUES (:revision)"), {"revision": REVISION})


def upgrade(connection: Connection) -> None:
    from alembic import command, config, util

    options = config.Config(attributes={"connection": connection})
    options.set_main_option("script_location", "store:migrations")
    try:
        command.upgrade(options, "head")
    except util.CommandError as error:
        raise StartupError("The database was written by a newer version of Timecourse. Install that one.") from error
