"""The migrations, the models and a new database all describe the same tables."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from benchmarks.processes import command
from store.database import Database, upgrade
from store.models import REVISION, metadata
from store.settings import Settings


@pytest.fixture(params=["sqlite", "postgresql"])
def empty(request, tmp_path):
    """The settings of a database with no tables."""
    if request.param == "sqlite":
        return {"data_dir": tmp_path}
    postgres, name = request.getfixturevalue("postgres"), f"empty_{uuid.uuid4().hex}"
    postgres.start()
    postgres.ask(f"CREATE DATABASE {name}")
    return {"database_url": postgres.url(name), "broker_url": request.getfixturevalue("redis").url()}


@pytest.fixture
def database(empty):
    opened = Database(Settings(**empty))
    yield opened
    opened.engine.dispose()


def assert_matches_models(database):
    with database.read() as connection:
        context = MigrationContext.configure(connection, opts={"compare_server_default": True})
        assert context.get_current_revision() == REVISION
        assert compare_metadata(context, metadata) == []


def test_the_migrations_make_what_the_models_describe(database):
    with database.write() as connection:
        upgrade(connection)
    assert_matches_models(database)


def test_processes_that_start_together_make_the_tables_once(empty, database):
    with ThreadPoolExecutor(3) as pool:
        assert [done.stderr for done in pool.map(lambda _: command("migrate", **empty), range(3))] == [""] * 3
    assert_matches_models(database)


def test_a_database_from_a_newer_version_is_refused(empty, database):
    database.migrate()
    with database.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    assert "newer version" in command("migrate", **empty).stderr
