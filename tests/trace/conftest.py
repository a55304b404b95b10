import io

import polars as pl
import pytest


@pytest.fixture(scope="session")
def refusal(api):
    """Post a request that must be refused, and return the text of its problem."""

    def refused(analysis, request, status=422):
        reply = api.submit(analysis, request)
        assert reply.status_code == status, reply.text
        return str(reply.json())

    return refused


@pytest.fixture(scope="session")
def rows_of(api):
    def rows(dataset):
        return pl.read_parquet(io.BytesIO(api.http.get(f"/v1/datasets/{dataset}/rows?format=parquet").content))

    return rows
