"""The command line: dispatch only. Each command imports what it needs when it runs."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from bagwise.errors import BagwiseError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


def _show_version(asked: bool) -> None:
    if asked:
        from bagwise.pipeline import version

        print(version.describe())
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Compare a single learner, bagging and a random forest on your table."""


@app.command()
def init(
    file: Annotated[Path, typer.Argument(help="Your table: CSV, TSV, Excel or Parquet.")],
    target: Annotated[
        str, typer.Option(help="The column to predict: its name, or -1 for the last.")
    ],
    folder: Annotated[Path, typer.Option("--dir", help="Where to make the project.")] = Path(),
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A `data` param, such as sheet=Sales."),
    ] = None,
) -> None:
    """Make a project around your file, ready for `dvc repro`."""
    from bagwise.pipeline import init

    init.run(file, target, folder, settings or [])


@app.command()
def predict(
    file: Annotated[Path, typer.Argument(help="New rows: CSV, TSV, Excel or Parquet.")],
    model: Annotated[str | None, typer.Option(help="A model's name; by default the best.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="The .csv, .tsv, .xlsx or .parquet file to write.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="How to read it, such as sheet=March."),
    ] = None,
) -> None:
    """Write the rows of a file with the current project's predictions beside them."""
    from bagwise.pipeline import predict

    predict.run(file, model, out, settings or [])


@app.command()
def stage(name: Annotated[str, typer.Argument(help="A stage named in dvc.yaml.")]) -> None:
    """Run one stage in the current project. `dvc repro` does this for you."""
    from bagwise.pipeline import runner

    runner.run(name)


@app.command()
def ui(
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="By default 5000, or any free one.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page in your browser.")] = True,
) -> None:
    """Open the project's MLflow runs, served on 127.0.0.1."""
    from bagwise.pipeline.tracking import ui

    ui.run(port, browser)


def main(arguments: list[str] | None = None) -> None:
    """Run the command line; a problem the user can fix is printed without a traceback."""
    try:
        app(arguments, prog_name="bagwise")
    except (BagwiseError, OSError) as error:
        sys.exit(f"Error: {error}")
