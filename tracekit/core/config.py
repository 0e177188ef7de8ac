"""The TOML file of options, which reading and the analyses share."""

import difflib
import os
import tomllib
from pathlib import Path
from typing import Any

from tracekit.core.errors import UsageError

READ_OPTIONS = ("format", "map", "set", "pattern", "scale", "repeats", "skip_bad", "encoding", "decimal")
# Every key that an analysis or the report takes. A key in neither list is refused as misspelt.
ANALYSIS_OPTIONS = (
    "arm",
    "baseline",
    "default_order",
    "attempt",
    "missing",
    "missing_value",
    "pass_mark",
    "by",
    "cluster",
    "seed",
    "max_leniency",
    "environment",
    "rule",
    "silence",
    "embedding",
    "fix",
    "track",
    "gain",
    "power",
    "tasks",
    "runs",
    "orders",
    "episode_cost",
    "run_sd",
    "baseline_run_sd",
    "order_sd",
    "task_sd",
    "episode_sd",
    "task_list",
    "keep_groups",
    "keep_stages",
    "temperature",
    "break_even",
    "truth",
    "signal",
    "sql_databases",
    "sql_timeout",
    "sql_dialect",
    "rules",
    "step",
    "suite",
    "no_text",
    "fail_on",
    "require",
)


def load_config(path: str | os.PathLike[str]) -> dict[str, Any]:
    """All the options in a file, under their Python names: `skip-bad` is `skip_bad`."""
    try:
        loaded = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"{path}: cannot read the config file: {error.strerror}. Check the path.") from None
    except ValueError as error:
        raise UsageError(f"{path}: not valid TOML: {error}. Fix the file.") from None
    options = {key.replace("-", "_"): value for key, value in loaded.items()}
    known = (*READ_OPTIONS, *ANALYSIS_OPTIONS)
    for key, value in options.items():
        if key not in known:
            raise UsageError(f'{path}: there is no option "{key}". {suggestion(key, known)}')
        if isinstance(value, dict):
            options[key] = _dotted(value)
    return options


def suggestion(name: str, known: tuple[str, ...]) -> str:
    """The remedy for a name that is not known: the nearest one, or else all of them."""
    near = difflib.get_close_matches(name, known, n=1)
    return f'Did you mean "{near[0]}"?' if near else f"Choose from {', '.join(known)}."


def _dotted(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """TOML reads `grade.judge = "x"` as a table in a table; here it is one field's name."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= _dotted(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat
