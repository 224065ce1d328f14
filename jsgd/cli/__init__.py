"""The `jsgd` command."""

from typing import Annotated

import typer

import jsgd
from jsgd.cli.constants_command import constants_command
from jsgd.cli.endings import Commands
from jsgd.cli.falsify_command import falsify_command
from jsgd.cli.prove_command import prove_command
from jsgd.cli.theorems_command import theorems_command
from jsgd.cli.verify_command import verify_command

app = typer.Typer(
    cls=Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)
app.command("verify")(verify_command)
app.command("constants")(constants_command)
app.command("theorems")(theorems_command)
app.command("falsify")(falsify_command)
app.command("prove")(prove_command)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"jsgd {jsgd.__version__}")
        raise typer.Exit


_PLAIN = typer.Option("--plain-engine", help="Run the seeds by plain vmap: slower, and simpler.")
_VERSION = typer.Option(
    "--version", help="Show the version.", callback=_show_version, is_eager=True
)


@app.callback()
def main(
    context: typer.Context,
    version: Annotated[bool, _VERSION] = False,
    plain: Annotated[bool, _PLAIN] = False,
) -> None:
    """Check convergence bounds for SGD on thousands of trajectories."""
    if plain:
        context.with_resource(jsgd.plain_engine())
