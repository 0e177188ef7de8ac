"""Commands that read logs: their PATH arguments, their settings and `--config`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

import tracekit
from tracekit.cli.config import configured
from tracekit.cli.options import ReadSetting, Setting
from tracekit.cli.printing import warn_notes

if TYPE_CHECKING:
    from tracekit.store.study import Study


@dataclass(frozen=True)
class Logs:
    """The paths of a call, and the keywords that say how to read them."""

    paths: list[str]
    options: dict[str, Any]
    no_text: bool = False

    def load(self, *, will_write: str | None = None, unscored: bool = False) -> Study:
        """Read the logs and print the notes on them. Refuses if `will_write` names one of the sources.

        With `unscored`, the logs need no score.
        """
        from tracekit.analysis.common.runner import without_text
        from tracekit.api import load_unscored
        from tracekit.cli.outputs import protect_sources

        study = (load_unscored if unscored else tracekit.load)(self.paths, **self.options)
        if will_write is not None:
            protect_sources(will_write, [*self.paths, *self.options.get("truth", ())], study)
        warn_notes(without_text(study.notes) if self.no_text else study.notes)
        return study


class LogCommand(click.Command):
    """Calls its function with `logs`, and with those other settings that a flag or the config gives."""

    def invoke(self, ctx: click.Context) -> Any:
        read = _take_flags(ctx, [param for param in self.params if isinstance(param, ReadSetting)])
        others = [p for p in self.params if isinstance(p, Setting) and not isinstance(p, ReadSetting)]
        settings = configured(ctx, read["config"], others) if "config" in read else {}
        for name, value in _take_flags(ctx, others).items():
            settings[name] = settings.get(name, {}) | value if isinstance(value, dict) else value
        logs = Logs(list(ctx.params.pop("paths")), read, bool(settings.get("no_text")))
        ctx.params.update(settings, logs=logs)
        return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = defaultdict(list, Options=[])
        for param in self.get_params(ctx):
            if isinstance(param, click.Option) and (record := param.get_help_record(ctx)):
                sections[param.heading if isinstance(param, Setting) else "Options"].append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def _take_flags(ctx: click.Context, params: Sequence[click.Parameter]) -> dict[str, Any]:
    """Remove these options from the call, and return those that were typed."""
    values = {param.name: ctx.params.pop(param.name) for param in params if param.name}
    typed = click.core.ParameterSource.COMMANDLINE
    return {name: value for name, value in values.items() if ctx.get_parameter_source(name) is typed}
