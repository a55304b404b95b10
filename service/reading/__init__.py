"""Files and JSON, as labs save them, become tables in the one form that `schemas.table` reads."""

from service.reading.cells import compact
from service.reading.files import read_file
from service.reading.inline import read_inline

__all__ = ["compact", "read_file", "read_inline"]
