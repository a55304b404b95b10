"""Keystroke mixture models: the request, its checks, and the result."""

from schemas.mixture.request import MixtureRequest
from schemas.mixture.result import MixtureResult

__all__ = ["MixtureRequest", "MixtureResult"]
