"""Alembic's scripts. `store.database` runs them when a process starts."""
