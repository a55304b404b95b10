"""The commands and their options."""

import sys
from typing import Annotated

import typer

from service.cli import hosting, keys
from service.cli.options import DataDir, settings_with
from store.errors import StartupError

app = typer.Typer(
    help="Growth curve analysis, TRACE simulations and keystroke mixture models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(keys.app, name="keys")


@app.command()
def serve(
    host: Annotated[str | None, typer.Option(help="Any but loopback needs keys.", show_default="127.0.0.1")] = None,
    port: Annotated[int | None, typer.Option(show_default="8000")] = None,
    data_dir: DataDir = None,
) -> None:
    """Start the API, with its own worker unless a shared database and broker are set."""
    hosting.serve(settings_with(host=host, port=port, data_dir=data_dir))


@app.command()
def worker() -> None:
    """Start a worker for a shared database and broker."""
    hosting.work(settings_with())


@app.command()
def migrate(data_dir: DataDir = None) -> None:
    """Bring the database up to date. The other commands do this as they start."""
    hosting.open_store(settings_with(data_dir=data_dir)).close()


@app.command("compile")
def compile_kernels() -> None:
    """Compile every analysis now, so that no first job waits for it."""
    raise typer.Exit(0 if hosting.compile_kernels(settings_with()) else 1)


def main() -> None:
    try:
        app()
    except StartupError as error:
        sys.exit(f"timecourse: {error}")
