"""Long work says here how far it has come. Nothing is shown unless a caller, such as the command, watches."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass


@dataclass
class Task:
    """One stretch of work. `total` is in any unit, or None if it is not known."""

    label: str
    total: float | None = None
    done: float = 0

    def advance(self, amount: float = 1) -> None:
        """Cheap enough to call for every file: a watcher looks when it wants to."""
        self.done += amount


Watcher = Callable[[Task], AbstractContextManager[object]]

# Not a context variable: the threads that work starts must find its task.
_watchers: list[Watcher] = []
_watched: list[Task] = []


@contextmanager
def task(label: str, total: float | None = None) -> Iterator[Task]:
    """Announce some work. Of tasks within tasks, the outermost is shown. A label holds no logged text.

    >>> with task("Reading logs", total=3) as reading:
    ...     reading.advance(2)
    >>> reading.done
    2
    """
    work = Task(label, total)
    with _watch(work) if _watchers and not _watched else nullcontext():
        yield work


def advance(amount: float = 1) -> None:
    """Advance the task that is shown, if any: for code far below the place that announced it."""
    for work in _watched:
        work.advance(amount)


@contextmanager
def watched_by(watcher: Watcher) -> Iterator[None]:
    """Have `watcher` entered for as long as each task lasts."""
    _watchers.append(watcher)
    try:
        yield
    finally:
        _watchers.remove(watcher)


@contextmanager
def _watch(work: Task) -> Iterator[None]:
    _watched.append(work)
    try:
        with _watchers[-1](work):
            yield
    finally:
        _watched.clear()
