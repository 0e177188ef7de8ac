"""The options that every analysis takes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self, TypedDict

from tracekit.core.errors import UsageError

Missing = Literal["drop", "fail"]

_LOGGED_TEXT = ("task_text", "output", "reference", "feedback", "source_file", "source_member")


class CommonOptions(TypedDict, total=False):
    """The keyword arguments of every analysis. Each is the flag of the same name."""

    suite: str | Sequence[str] | None
    arm: str | Sequence[str] | None
    baseline: str | None
    default_order: str | None
    attempt: int | None
    missing: Missing | None
    missing_value: float | None
    pass_mark: Mapping[str, float] | None
    by: str | None
    cluster: str | None
    seed: int | None
    no_text: bool | None


@dataclass(frozen=True)
class Options:
    """`CommonOptions`, checked and with their defaults."""

    suite: tuple[str, ...] = ()
    arm: tuple[str, ...] = ()
    baseline: str | None = None
    default_order: str | None = None
    attempt: int | None = None
    missing: Missing = "drop"
    missing_value: float | None = None
    pass_mark: Mapping[str, float] = field(default_factory=dict)
    by: str | None = None
    cluster: str | None = None
    seed: int = 0
    # No message, subject or table may then hold a logged text, a tool's name or a path.
    no_text: bool = False

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """Check keyword arguments. None stands for "not given"."""
        if unknown := sorted(set(given) - set(ANALYSIS_OPTIONS)):
            raise UsageError(f'There is no option "{unknown[0]}". Choose from {", ".join(ANALYSIS_OPTIONS)}.')
        values = {name: value for name, value in given.items() if value is not None}
        for name, (holds, expected) in _CHECKS.items():
            if name in values and not holds(values[name]):
                raise UsageError(f"--{name.replace('_', '-')} is {values[name]!r}; expected {expected}.")
        for name in ("suite", "arm"):
            chosen = values.get(name, ())
            values[name] = (chosen,) if isinstance(chosen, str) else tuple(dict.fromkeys(chosen))
        if values.get("no_text") and values.get("by") in _LOGGED_TEXT:
            raise UsageError(f"--by {values['by']} would print what --no-text leaves out. Drop one of them.")
        if "missing_value" in values and values.setdefault("missing", "fail") != "fail":
            raise UsageError("--missing-value is the score that --missing fail gives. Pass both, or neither.")
        return cls(**values)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def _is_names(value: object) -> bool:
    return isinstance(value, Sequence) and all(isinstance(name, str) for name in value)


_TEXT = (lambda value: isinstance(value, str), "a name")
_WHOLE = (lambda value: isinstance(value, int) and value >= 0, "a whole number from 0")
_CHECKS: dict[str, tuple[Any, str]] = {
    **dict.fromkeys(("baseline", "default_order", "by", "cluster"), _TEXT),
    **dict.fromkeys(("attempt", "seed"), _WHOLE),
    **dict.fromkeys(("suite", "arm"), (_is_names, "a name or a list of names")),
    "no_text": (lambda value: isinstance(value, bool), "true or false"),
    "missing": (lambda value: value in ("drop", "fail"), "drop or fail"),
    "missing_value": (_is_number, "a number"),
    "pass_mark": (
        lambda value: isinstance(value, Mapping) and all(map(_is_number, value.values())),
        "a number for each field, such as truth=0.8",
    ),
}

ANALYSIS_OPTIONS = tuple(option.name for option in fields(Options))
