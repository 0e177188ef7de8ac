"""The command of each analysis, and of the report."""

from collections.abc import Sequence
from typing import Any

import click

from tracekit.api.analyses import function, options_of, prepare
from tracekit.cli.logs import LogCommand, Logs, read_options
from tracekit.cli.options import json_option, paths_argument, settings
from tracekit.cli.printing import say, warn
from tracekit.core.workers import standing_by

# What a worker imports while this process does its own imports.
_HELPS_WITH = ("tracekit.ingestion.batching.gather", "pyarrow.json", "tracekit.render.figures.canvas")
_PAPER = click.Option(
    ["--paper"],
    metavar="DIR",
    type=click.Path(),
    help="Write results.tex, results.csv, methods.md and the figures as PDF into this folder.",
)


def analysis_command(name: str) -> click.Command:
    """Prints what `tracekit.<name>(study)` gives, writes it to each output, and then applies the gate."""

    @click.command(name, cls=LogCommand, help=(function(name).__doc__ or "").partition("\n\nArgs:")[0])
    @paths_argument
    @click.option(
        "-o",
        "--output",
        multiple=True,
        type=click.Path(dir_okay=False),
        help="Write the report: .html, .md or .json. Repeatable.",
    )
    @click.option(
        "--brief", is_flag=True, help="Keep a .md report to the verdict, which fits a chat message."
    )
    @json_option
    @read_options
    @settings(options_of(name))
    def command(
        logs: Logs,
        output: Sequence[str],
        brief: bool,
        as_json: bool,
        paper: str | None = None,
        **options: Any,
    ) -> None:
        drawn = [path for path in output if path.lower().endswith(".html" if brief else (".html", ".md"))]
        if paper is not None or drawn:
            click.get_current_context().with_resource(standing_by(*_HELPS_WITH))
        from tracekit import render
        from tracekit.analysis.common.runner import Shown
        from tracekit.render import outline, saving

        # Refuse a mistyped call before the slow part.
        shown = Shown(max(map(saving.most_suites, drawn), default=0), outline.suites)
        analyse, gate = prepare(name, options, shown if paper is None else None)
        for path in output:
            render.check_path(path)
        if paper is not None:
            render.check_folder(paper)
        if brief and not any(path.lower().endswith(".md") for path in output):
            raise click.UsageError("--brief shortens a Markdown report. Name one, as in -o summary.md.")

        result = analyse(logs.load(outputs=output))
        say(result.to_json() if as_json else render.verdict(result) if name == "report" else repr(result))
        # The report comes before the gate: it is what explains a failure.
        for path in dict.fromkeys(output):
            result.save(path, brief=brief and path.lower().endswith(".md"))
            warn(f"Wrote {path}")
        if paper is not None:
            warn(f"Wrote {len(result.save_paper(paper))} files to {paper}")
        gate.enforce(result)
        if gate:
            warn("Gate passed.")

    command.params += [_PAPER] * (name in ("report", "compare"))
    return command
