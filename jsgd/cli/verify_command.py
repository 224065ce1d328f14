"""`jsgd verify`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from jsgd._core import checks, exports
from jsgd._drivers.verification.driver import verify
from jsgd._results.report import Report
from jsgd.cli import cases, endings, terminal, tuning
from jsgd.cli.data_options import DataOptions, with_data_options
from jsgd.theorems import CATALOGUE, LECTURES

_FIGURE_FORMATS = (".png", ".pdf", ".svg")


@with_data_options
def verify_command(
    options: DataOptions,
    theorem: Annotated[
        list[str] | None,
        typer.Option(
            help="A name from `jsgd theorems`, or 1 to 4 for the lectures'. May be repeated."
        ),
    ] = None,
    problem: Annotated[
        list[str] | None, typer.Option(help=f"{', '.join(cases.PROBLEMS)}. May be repeated.")
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="Check the whole catalogue.")] = False,
    data: Annotated[str | None, typer.Option(help="Your own LIBSVM or CSV file.")] = None,
    step_size: Annotated[
        float | None,
        typer.Option(help="η for a fixed step, or θ for a schedule. By default a valid one."),
    ] = None,
    steps: Annotated[
        int | None, typer.Option(help="Updates in each trajectory. Usually 1000.")
    ] = None,
    seeds: Annotated[
        int | None, typer.Option(help="Independent trajectories. Usually 4096.")
    ] = None,
    key: terminal.KeyOption = 0,
    json: terminal.JsonFlag = False,
    checkpoint: Annotated[
        Path | None, typer.Option(help="A folder from which a killed run resumes.")
    ] = None,
    csv: Annotated[Path | None, typer.Option(help="Also write the curves here.")] = None,
    figure: Annotated[Path, typer.Option(help="A PNG, PDF or SVG.")] = Path("jsgd-verify.png"),
    plot: Annotated[bool, typer.Option(help="Whether to write the figure.")] = True,
) -> None:
    """Check convergence bounds, print a table and write a figure.

    Exit status: 0 all hold, 1 violated, 2 failure, 3 undecided.
    """
    with endings.failures():
        checks.integer("--steps", 1 if steps is None else steps, 1)
        checks.one_of("the ending of --figure", figure.suffix.lower(), _FIGURE_FORMATS)
        for flag, path in {"--figure": figure, "--csv": csv}.items():
            terminal.check_writable(flag, path, data)
        if step_size is not None:
            checks.positive("--step-size", step_size)
        if (data is not None and problem) or (every and theorem):
            raise ValueError("--data excludes --problem, and --all excludes --theorem; got both")
        # Proposition 4 evaluates F at every step, which is slow on a large file.
        default = CATALOGUE if every else LECTURES[: 4 if data is None else 3]
        names = [cases.theorem_name(name) for name in theorem or default]
        asked = tuning.Asked(options, step_size, steps, seeds)
        if data is None:
            both: list[Any] = [None, "tight"] if set(names) <= set(LECTURES) else ["small"]
            jobs = [asked.job(name, on) for on in problem or both for name in names]
        else:
            own = options.from_file(data, beside_json=json)
            jobs = []
            for name in names:
                job, account = tuning.chosen_for(own, name, asked)
                jobs.append(job)
                terminal.say(account, beside_json=json)
        reports = _verify_all(jobs, key, checkpoint)
        if json:
            typer.echo(exports.to_json([report.to_dict() for report in reports]), nl=False)
        else:
            terminal.print_reports(reports)
        if csv is not None:
            exports.to_csv([section for report in reports for section in report.sections()], csv)
        if plot:
            from jsgd import plots

            plots.plot_reports(reports, columns=min(len(reports), 4)).savefig(figure)
        for written in filter(None, [csv, plot and figure]):
            terminal.say(f"Wrote {written}", beside_json=json)
    raise typer.Exit(endings.status_of(reports))


def _verify_all(claims: list[tuning.Job], key: int, folder: Path | None) -> list[Report]:
    reports: list[Report] = []
    if folder is not None:
        folder.mkdir(exist_ok=True)
    with terminal.progress_bar() as bar:
        task = bar.add_task("", total=len(claims))

        def progress(share: float) -> None:
            bar.update(task, completed=len(reports) + share)

        for claim, steps, seeds in claims:
            bar.update(task, description=claim.name, completed=len(reports))
            horizon = steps if claim.at is None else None
            reports.append(
                verify(
                    claim,
                    steps=horizon,
                    seeds=seeds,
                    key=key,
                    checkpoint=folder and folder / f"claim{len(reports) + 1}",
                    progress=progress,
                )
            )
    return reports
