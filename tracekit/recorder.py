"""Writes native logs from inside an agent's loop. Imports only the standard library."""

import json
import math
import os
import threading
import warnings
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from tracekit.core.errors import InputError, UsageError


class Recorder:
    """The log of one run, as JSON Lines. Each row is flushed as it is written.

    `path` is a `.jsonl` file, or a folder in which the file is named after the run. `fields` go on every
    episode: `baseline`, `model`, or any of your own. A log that exists is never overwritten. With
    `resume=True` it is continued, and `earlier` holds its rows.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder, Recorder(folder, arm="memory", run=1) as log:
    ...     log.episode("t1", truth=True, self_grade=0.9, retrieved=[])
    ...     log.memory("m1", "Check the units first.", score=0.9)
    ...     log.path.name, log.position
    ('memory,1.jsonl', 1)
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        arm: str,
        run: str | int,
        suite: str | None = None,
        order: str | None = None,
        resume: bool = False,
        **fields: Any,
    ) -> None:
        identity = {"suite": suite, "arm": arm, "order": order, "run": run}
        self._identity = {name: str(value) for name, value in identity.items() if value is not None}
        self._fields = fields
        self._lock = threading.Lock()
        self.path = Path(path).expanduser()
        if self.path.suffix != ".jsonl":
            self.path /= ",".join(quote(value, safe="") for value in self._identity.values()) + ".jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.earlier = self._read_back() if resume and self.path.exists() else []
        episodes = [row for row in self.earlier if "task" in row]
        self._last = episodes[-1] if episodes else {}
        self.position: int = max((row["position"] + 1 for row in episodes if "position" in row), default=0)
        try:
            self._file = self.path.open("ab" if resume else "xb")
        except FileExistsError:
            remedy = "Pass resume=True to continue it, or name another run."
            raise InputError.at(self.path, "this run has a log already", remedy=remedy) from None

    def episode(self, task: str | int, **fields: Any) -> None:
        """Log one attempt at a task, with any native fields. `position` counts up by itself."""
        with self._lock:
            row = {"position": self.position, "task": str(task), **self._fields, **fields}
            following = max(self.position, int(row["position"]) + 1)
            self._write(row)
            self._last, self.position = row, following

    def memory(self, memory_id: str | int, text: str | None = None, **fields: Any) -> None:
        """Log a memory written after the last episode, or with `op="update"` or `"delete"` a change."""
        if "task" in fields:
            raise UsageError("A row with `task` is an episode. Give a memory's task as `source_task`.")
        with self._lock:
            source = {"position": self._last.get("position"), "source_task": self._last.get("task")}
            self._write({"memory_id": str(memory_id), "text": text, **source, **fields})

    def close(self) -> None:
        """Close the file."""
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _write(self, row: Mapping[str, Any]) -> None:
        if clash := sorted(row.keys() & {"suite", "arm", "order", "run"}):
            raise UsageError(f"`{clash[0]}` is the same for a whole run: give it to Recorder, not to a row.")
        plain = {name: _plain(value, name) for name, value in (self._identity | dict(row)).items()}
        line = json.dumps({name: value for name, value in plain.items() if value is not None})
        self._file.write(line.encode() + b"\n")
        self._file.flush()

    def _read_back(self) -> list[dict[str, Any]]:
        *lines, tail = self.path.read_bytes().split(b"\n")
        rows = [self._own_row(line, number) for number, line in enumerate(lines, 1) if line.strip()]
        if not tail:
            return rows
        try:
            json.loads(tail)
        except ValueError:
            # A row cut off by a crash would stop every later read once other rows followed it.
            aside = self.path.with_name(f".{self.path.name}.cut")
            with aside.open("ab") as kept:
                kept.write(tail + b"\n")
            os.truncate(self.path, self.path.stat().st_size - len(tail))
            warnings.warn(f"{self.path} ended in half a row, which is now in {aside.name}.", stacklevel=3)
            return rows
        rows.append(self._own_row(tail, len(lines) + 1))
        with self.path.open("ab") as file:
            file.write(b"\n")
        return rows

    def _own_row(self, line: bytes, number: int) -> dict[str, Any]:
        try:
            row = json.loads(line)
        except ValueError:
            row = None
        if not isinstance(row, dict) or any(row.get(k) != v for k, v in self._identity.items()):
            raise InputError.at(self.path, "not a row of this run", line=number, remedy="Name another file.")
        return row


def _plain(value: Any, field: str) -> Any:
    """A value that JSON can hold. NaN is unknown, as null is."""
    if isinstance(value, float) and not math.isfinite(value):
        if math.isinf(value):
            raise UsageError(f"`{field}` is infinite. Log a finite number, or None for unknown.")
        return None
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {str(key): _plain(item, field) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, field) for item in value]
    if isinstance(value, date):
        return value.isoformat()
    if hasattr(value, "tolist"):  # NumPy's and PyTorch's scalars and arrays
        return _plain(value.tolist(), field)
    raise UsageError(f"`{field}` holds a {type(value).__name__}. Log text, numbers, lists or dicts.")
