"""The options that commands share. Each reaches the library as the keyword of the same name."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from tracekit.cli.values import number, pairs, span

F = TypeVar("F", bound=Callable[..., Any])


class Setting(click.Option):
    """An option that `--config` can also set. It has no default of its own: the library holds those."""

    heading = "Analysing"


class ReadSetting(Setting):
    """A setting of `tracekit.load`."""

    heading = "Reading the logs"


def _read(flag: str, meaning: str, **details: Any) -> Callable[[F], F]:
    return click.option(flag, cls=ReadSetting, help=meaning, **details)


def setting(flag: str, meaning: str, **details: Any) -> Callable[[F], F]:
    """Declare an option of an analysis."""
    return click.option(flag, cls=Setting, help=meaning, **details)


def _pairs(form: str, convert: Callable[[str], Any] = str) -> dict[str, Any]:
    return {"metavar": form, "multiple": True, "callback": pairs(convert)}


def stack(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    """Several options as one decorator, listed in `--help` in this order."""

    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


# Paths stay text, so that the library sees a URL or a trailing slash as it was typed.
paths_argument = click.argument(
    "paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(readable=False)
)

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

read_options: Callable[[Any], Any] = stack(
    _read("--format", "Read every file as this format instead of detecting it.", metavar="NAME"),
    _read(
        "--map",
        "Take a field from a column. A dotted path reaches into JSON; A+B joins columns. Repeatable.",
        **_pairs("FIELD=COLUMN"),
    ),
    _read("--set", "Give a field one value in every row. Repeatable.", **_pairs("FIELD=VALUE")),
    _read("--pattern", "Take fields from file paths, as in '{arm}/seed{run}.jsonl'.", metavar="PATTERN"),
    _read(
        "--scale", "The range of a score, as in self_grade=1:5. Repeatable.", **_pairs("FIELD=LOW:HIGH", span)
    ),
    _read("--repeats", "What a task repeated in a run is.", type=click.Choice(["attempts", "runs", "last"])),
    _read("--encoding", "The encoding of text files that are not Unicode, as in cp1251.", metavar="NAME"),
    _read(
        "--decimal",
        "The decimal mark, where a number such as 1,234 could be read either way.",
        type=click.Choice(["point", "comma"]),
    ),
    _read(
        "--truth",
        "Join labels: a sheet from `tracekit label`, or any table of task and truth. Repeatable.",
        metavar="FILE",
        multiple=True,
        type=click.Path(readable=False),
    ),
    _read("--skip-bad", "Set bad rows aside in the rejects table instead of stopping.", is_flag=True),
    _read(
        "--config",
        "A TOML file of reading and analysis options. Flags win.",
        metavar="FILE",
        type=click.Path(readable=False),
    ),
)

analysis_options: Callable[[Any], Any] = stack(
    setting("--suite", "Analyse only this suite. Repeatable.", metavar="NAME", multiple=True),
    setting("--arm", "Analyse only this arm, with its baseline. Repeatable.", metavar="NAME", multiple=True),
    setting("--baseline", "The arm that the others are compared with.", metavar="NAME"),
    setting("--default-order", "The order that the others are shuffles of.", metavar="NAME"),
    setting("--attempt", "Score tasks as of this attempt, counted from 0.", metavar="N", type=int),
    setting(
        "--missing",
        "Leave out episodes with no truth (the default), or score them and absent tasks as failures.",
        type=click.Choice(["drop", "fail"]),
    ),
    setting(
        "--missing-value", "The score that --missing fail gives on a scale other than 0 to 1.", type=float
    ),
    setting(
        "--pass-mark",
        "The lowest passing score; 0.5 for scores in 0 to 1. Repeatable.",
        **_pairs("FIELD=NUMBER", number),
    ),
    setting("--by", "Also analyse each value of this field apart.", metavar="FIELD"),
    setting("--cluster", "Treat tasks that share this field as one unit.", metavar="FIELD"),
    setting("--seed", "Seed of any resampling; 0 by default.", metavar="N", type=int),
    setting(
        "--no-text", "Leave out all logged text and paths, for sharing. Names and ids stay.", is_flag=True
    ),
)
