"""A progress bar on standard error, for work that turns out to be long."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

from tracekit.core.progress import Task, watched_by

# A command that is done within this many seconds shows no bar.
QUIET_SECONDS = 0.5
_FRAME_SECONDS = 0.1


def bars() -> AbstractContextManager[None]:
    """Show each task within as a bar, if standard error is a terminal."""
    if sys.stderr is None or not sys.stderr.isatty():
        return nullcontext()
    start = time.monotonic()
    return watched_by(lambda task: _bar(task, start + QUIET_SECONDS))


@contextmanager
def _bar(task: Task, not_before: float) -> Iterator[None]:
    over = threading.Event()
    painter = threading.Thread(target=_paint, args=(task, not_before, over), daemon=True)
    try:
        painter.start()
        yield
    finally:
        over.set()
        if painter.is_alive():
            painter.join()


def _paint(task: Task, not_before: float, over: threading.Event) -> None:
    if over.wait(max(not_before - time.monotonic(), _FRAME_SECONDS)):
        return
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    if not console.is_interactive:
        return
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    bar = progress.Progress(
        *columns, console=console, transient=True, auto_refresh=False, redirect_stdout=False
    )
    # A terminal that has been closed must not end the work.
    with suppress(OSError), bar:
        # A process that is killed cannot give the cursor back, so it is never taken.
        console.show_cursor()
        row = bar.add_task(task.label, total=task.total)
        while not over.is_set():
            bar.update(row, description=task.label, total=task.total, completed=task.done, refresh=True)
            over.wait(_FRAME_SECONDS)
