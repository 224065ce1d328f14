"""`jsgd falsify`."""

from typing import Annotated

import typer

from jsgd._drivers.falsification.driver import falsify
from jsgd._drivers.falsification.families import FAMILIES
from jsgd.cli import endings, terminal
from jsgd.cli.theorem_options import RangesOption, TheoremArgument, own_file, ranges_of, theorem_of


def falsify_command(
    theorem: TheoremArgument,
    ranges: RangesOption = None,
    family: Annotated[
        list[str] | None, typer.Option(help=f"{', '.join(FAMILIES)}. May be repeated.")
    ] = None,
    steps: Annotated[int, typer.Option(help="The horizon.")] = 1000,
    evaluations: Annotated[int, typer.Option(help="About how many instances to measure.")] = 3000,
    key: terminal.KeyOption = 0,
    json: terminal.JsonFlag = False,
) -> None:
    """Search for a problem that breaks a theorem.

    Exit status: 0 none found, 1 counterexample, 2 failure, 3 no instance met the hypotheses.
    """
    with endings.failures(own_file(theorem)):
        function = theorem_of(theorem)
        space = getattr(function, "ranges", {}) | ranges_of(ranges)
        result = falsify(
            function, space, families=family, steps=steps, key=key, evaluations=evaluations
        )
        terminal.print_result(result, json)
    undecided = endings.HOLDS if result.evaluated else endings.UNDECIDED
    raise typer.Exit(endings.VIOLATED if result.found else undecided)
