"""Cluster-based permutation tests on curves."""

from schemas.clusters.request import ClustersRequest
from schemas.clusters.result import ClustersResult

__all__ = ["ClustersRequest", "ClustersResult"]
