"""`timecourse keys`."""

import re
import time
from typing import Annotated

import typer

from service.cli.hosting import open_store
from service.cli.options import DataDir, settings_with
from store.errors import StartupError

app = typer.Typer(help="Make and revoke access keys.", no_args_is_help=True)


def _checked(name: str) -> str:
    if not re.fullmatch(r"[\w.@-]{1,64}", name):
        raise typer.BadParameter("Use up to 64 letters, digits and . _ @ -")
    return name


Name = Annotated[str, typer.Argument(help="Who the key is for.", callback=_checked)]


def _unknown(name: str) -> StartupError:
    return StartupError(f"There is no key named {name}. See `timecourse keys list`.")


@app.command()
def create(name: Name, data_dir: DataDir = None) -> None:
    """Print a new key. Only its hash is stored, so it cannot be shown again."""
    if not (key := open_store(settings_with(data_dir=data_dir)).keys.create(name)):
        raise StartupError(f"There is already a key named {name}. Replace it with `timecourse keys rotate {name}`.")
    print(key)


@app.command()
def rotate(name: Name, data_dir: DataDir = None) -> None:
    """Print a key that replaces a lost or revoked one, and owns its datasets and jobs."""
    if not (key := open_store(settings_with(data_dir=data_dir)).keys.rotate(name)):
        raise _unknown(name)
    print(key)


@app.command()
def revoke(name: Name, data_dir: DataDir = None) -> None:
    """Refuse a key from now on. Its datasets and jobs are kept."""
    if not open_store(settings_with(data_dir=data_dir)).keys.revoke(name):
        raise _unknown(name)


@app.command("list")
def list_keys(data_dir: DataDir = None) -> None:
    """List the keys' names."""
    for key in open_store(settings_with(data_dir=data_dir)).keys.all():
        created = time.strftime("%Y-%m-%d", time.localtime(key.created_at))
        print(key.name, created, "active" if key.active else "revoked", sep="\t")
