"""The analysis and gate options in a `--config` file. The library applies its read options itself."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from tracekit.core.config import load_config
from tracekit.core.errors import UsageError


def configured(ctx: click.Context, path: str, params: Sequence[click.Parameter]) -> dict[str, Any]:
    """The file's values for these options, each checked as if it had been typed as a flag."""
    saved = load_config(path)
    values = {}
    for param in params:
        if param.name in saved:
            try:
                values[param.name] = param.process_value(ctx, _as_typed(saved[param.name], param, Path(path)))
            except click.BadParameter as error:
                raise UsageError(f"{path}: {param.name}: {error.message}") from None
    return values


def _as_typed(value: object, param: click.Parameter, config: Path) -> str | list[str]:
    if isinstance(value, dict | list) and not param.multiple:
        raise click.BadParameter("expected one value, not a list or a table.")
    if isinstance(value, dict):
        return [f"{name}={item}" for name, item in value.items()]
    words = [str(item) for item in (value if isinstance(value, list) else [value])]
    if isinstance(param.type, click.Path):
        words = [str(config.parent / word) for word in words]
    return words if param.multiple else words[0]
