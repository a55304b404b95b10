"""Sample and fixation reports become binned curves."""

from schemas.fixations.request import FixationsRequest
from schemas.fixations.result import FixationsResult

__all__ = ["FixationsRequest", "FixationsResult"]
