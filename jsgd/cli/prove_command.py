"""`jsgd prove`."""

from pathlib import Path
from typing import Annotated

import typer

from jsgd._drivers.proof.driver import prove
from jsgd._drivers.proof.ranges import KEYWORDS, usual_ranges
from jsgd._results.proofs import PROVED, REFUTED
from jsgd.cli import endings, terminal
from jsgd.cli.theorem_options import RangesOption, TheoremArgument, own_file, ranges_of, theorem_of
from jsgd.theorems.decorator import Theorem


def prove_command(
    theorem: TheoremArgument,
    ranges: RangesOption = None,
    steps: Annotated[int, typer.Option(help="The horizon.")] = 100,
    points: Annotated[int, typer.Option(help="How many to try within the ranges.")] = 4,
    tolerance: Annotated[float, typer.Option(help="Proves (1 + this) times the bound.")] = 1e-4,
    key: terminal.KeyOption = 0,
    json: terminal.JsonFlag = False,
    save: Annotated[Path | None, typer.Option(help="Write the proof here, for jsgd.load.")] = None,
) -> None:
    """Prove a theorem for every problem of a class. --range sets the class's constants too.

    Exit status: 0 proved, 1 refuted, 2 failure, 3 unproved or not applicable.
    """
    with endings.failures(own_file(theorem)):
        terminal.check_writable("--save", save, own_file(theorem))
        function = theorem_of(theorem)
        given = ranges_of(ranges)
        usual = usual_ranges(function) if isinstance(function, Theorem) else {}
        if given.keys() & KEYWORDS:
            usual = {name: ends for name, ends in usual.items() if name not in KEYWORDS}
        elif not usual:
            raise ValueError(
                "--range must give the class's constants, as in --range L=1 --range variance=0 "
                "--range initial_distance=1"
            )
        proof = prove(
            function, usual | given, steps=steps, tolerance=tolerance, points=points, key=key
        )
        terminal.print_result(proof, json)
        if save is not None:
            proof.save(save)
    statuses = {PROVED: endings.HOLDS, REFUTED: endings.VIOLATED}
    raise typer.Exit(statuses.get(proof.verdict, endings.UNDECIDED))
