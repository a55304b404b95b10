"""What the commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from store.errors import StartupError
from store.settings import Settings

DataDir = Annotated[
    Path | None, typer.Option(help="The folder for datasets and jobs.", show_default="your data folder")
]


def settings_with(**options: Any) -> Settings:
    """Read the settings. Options that were given win over the environment."""
    try:
        return Settings(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        faults = (
            "".join(f"TIMECOURSE_{str(name).upper()}: " for name in fault["loc"][:1])
            + fault["msg"].removeprefix("Value error, ")
            for fault in error.errors()
        )
        raise StartupError(f"The settings are wrong: {'; '.join(faults)}.") from None
