"""Ctrl-C: stop at once, and clear up undisturbed."""

import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# For this long after a Ctrl-C, a further one does not break into the clearing up.
_GRACE_SECONDS = 2.0


@contextmanager
def interruptible() -> Iterator[None]:
    """After Ctrl-C, whatever is raised within is a KeyboardInterrupt.

    Libraries dress it up as errors of their own: a failed import, a failed query, a panic.
    """
    # A shell starts a background job with the signal ignored, and so it must stay.
    in_main = threading.current_thread() is threading.main_thread()
    if not in_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    pressed: list[float] = []

    def stop(*_: object) -> None:
        if not pressed or time.monotonic() - pressed[-1] > _GRACE_SECONDS:
            pressed.append(time.monotonic())
            raise KeyboardInterrupt

    def unraisable(event: Any) -> None:
        """Raised in a finaliser, it would be printed and lost. The signal is then sent again."""
        if not issubclass(event.exc_type, KeyboardInterrupt):
            usual(event)
        else:
            pressed.clear()
            threading.Timer(0.01, signal.raise_signal, [signal.SIGINT]).start()

    usual, sys.unraisablehook = sys.unraisablehook, unraisable
    signal.signal(signal.SIGINT, stop)
    try:
        yield
    except BaseException:
        if pressed:
            raise KeyboardInterrupt from None
        raise
    finally:
        sys.unraisablehook = usual
        if not pressed:
            signal.signal(signal.SIGINT, signal.default_int_handler)
