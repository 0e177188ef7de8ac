"""What `show` prints: a summary, then each table that has rows. Texts are given whole."""

import textwrap
from collections.abc import Mapping
from typing import Any

import polars as pl

from tracekit.render.safe import plain

_LONG = ("task_text", "text", "before", "after", "evidence", "content", "observation", "error", "output")
_LONG += ("reference", "feedback")
# Values that are the rule, and would only hide the exceptions.
_USUAL = {"attempt": 0, "link": "known", "split": "stream", "weight": 1, "status": "ok", "alive": True}


def text(tables: Mapping[str, pl.DataFrame]) -> str:
    """The first table is the summary."""
    (kind, summary), *others = tables.items()
    lines = [kind.capitalize()]
    for name, value in _said(summary.row(0, named=True)).items():
        lines += _field(name, value, "  ")
    for name, rows in others:
        if rows.height:
            lines += ["", f"{name.replace('_', ' ').capitalize()} ({rows.height:,})"]
        for row in map(_said, rows.iter_rows(named=True)):
            brief = (f"{key} {plain(_value(value))}" for key, value in row.items() if key not in _LONG)
            lines.append("  - " + ", ".join(brief))
            lines += [line for key in row if key in _LONG for line in _field(key, row[key], "    ")]
    return "\n".join(lines)


def _said(row: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in row.items() if value is not None and _USUAL.get(name) != value}


def _value(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _field(name: str, value: object, indent: str) -> list[str]:
    """Every line of a logged text is indented, so none can pass for a heading."""
    lines = [plain(line.expandtabs(4), 10 * len(line) + 1) for line in _value(value).split("\n")]
    wrapped = [part for line in lines for part in textwrap.wrap(line, 96, break_on_hyphens=False) or [""]]
    return [f"{indent}{plain(name)}: {wrapped[0]}", *(f"{indent}    {line}" for line in wrapped[1:])]
