"""The `histotopo` command."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated

import typer

from histotopo.commands import data, models, retrieval, sources, studies
from histotopo.commands.options import with_groups
from histotopo.errors import explain
from histotopo.progress import collect_rarely

app = typer.Typer(
    help="Explore the topology of histopathology images. For research, not diagnosis.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    *(data.serve, data.info, data.extract, studies.differences, retrieval.search, retrieval.evaluate),
    *(
        models.train,
        models.predict,
        models.score,
        models.explain,
        models.runs,
        studies.compare,
        studies.reproduce,
        studies.report,
    ),
    *(sources.tile, sources.geojson, sources.download, data.cache, data.doctor),
):
    app.command()(with_groups(command))


def _print_version(wanted: bool) -> None:
    if wanted:
        from histotopo import __version__

        print(f"histotopo {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_print_version)
    ] = False,
) -> None:
    pass


def main() -> None:
    collect_rarely()
    atexit.register(gc.freeze)  # a last collection would slow a short command
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # its own pool is slow to give memory back
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label that the terminal's encoding lacks
    try:
        app(prog_name="histotopo")
    except Exception as error:
        if (message := explain(error)) is None:
            raise
        sys.exit(f"Error: {message}")
