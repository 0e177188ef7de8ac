"""Option values that are more than one word: FIELD=VALUE pairs and comma-separated lists."""

import math
from collections.abc import Callable
from typing import Any

import click


def pairs(convert: Callable[[str], Any] = str) -> Callable[..., dict[str, Any]]:
    """A callback that makes a dictionary of a repeated FIELD=VALUE option."""

    def parse(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
        parsed: dict[str, Any] = {}
        for pair in given:
            name, _, text = pair.partition("=")
            try:
                if not (name and text):
                    raise ValueError(pair)
                value = convert(text)
            except ValueError:
                raise click.BadParameter(f'"{pair}" is not of the form {param.metavar}.') from None
            if parsed.setdefault(name, value) != value:
                raise click.BadParameter(f'"{name}" is given two values. Keep one.')
        return parsed

    return parse


def number(text: str) -> float:
    """A finite number."""
    if not math.isfinite(value := float(text)):
        raise ValueError(text)
    return value


def span(text: str) -> tuple[float, float]:
    """LOW:HIGH.

    >>> span("-1:5")
    (-1.0, 5.0)
    """
    low, high = map(number, text.split(":"))
    return low, high


def comma_separated(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    """A callback that splits each use of a repeated option at its commas."""
    items = tuple(item.strip() for text in given for item in text.split(","))
    # An unset shell variable must not turn a gate off.
    if "" in items:
        raise click.BadParameter("a value is empty.")
    return items
