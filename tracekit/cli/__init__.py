"""The command line: options in, one library call, print."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from tracekit import __version__
from tracekit.cli.commands import Commands
from tracekit.cli.interrupts import interruptible
from tracekit.cli.printing import warn
from tracekit.cli.progress import bars
from tracekit.core.errors import GateError, Refusal, TracekitError
from tracekit.core.workers import tune_interpreter

GATE_FAILED, REFUSED, CRASHED, INTERRUPTED = 1, 2, 3, 130


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="tracekit", message="%(prog)s %(version)s")
def cli() -> None:
    """Does this agent really get better with experience, and if not, why?

    \b
    Start with:  tracekit report logs/ -o report.html
    No logs yet: tracekit simulate -o logs/ --gain 0.08

    Exit status: 0 done, 1 a gate failed, 2 the call or the input was refused.
    """


def main(args: Sequence[str] | None = None) -> NoReturn:
    """Run one command and exit with its status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A logged name that the terminal's encoding lacks must not cost the user the verdict.
            stream.reconfigure(errors="backslashreplace")
    if args is None:
        tune_interpreter()
        # The end of the process frees everything, so it need not be searched for cycles first.
        atexit.register(gc.freeze)
    status = _status(args)
    if status == INTERRUPTED and args is None:
        # All is cleared up, but Python would wait for a thread to finish its analysis.
        os._exit(status)
    sys.exit(status)


def _status(args: Sequence[str] | None) -> int:
    try:
        with interruptible(), bars():
            return int(cli.main(args, prog_name="tracekit", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        warn(
            f"Error: {error.format_message()}" + (f" See `{context.command_path} --help`." if context else "")
        )
    except GateError as error:
        for reason in error.reasons:
            warn(f"Gate failed: {reason}")
        return GATE_FAILED
    except Refusal as error:
        problem, *commands = error.lines(sys.argv[1:] if args is None else args)
        for line in (f"Error: {problem}", *commands):
            warn(line)
    except TracekitError as error:
        warn(f"Error: {error}")
    except OSError as error:
        warn(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
    except MemoryError:
        warn("Error: out of memory. Try fewer logs, or a smaller simulation.")
    except (click.Abort, KeyboardInterrupt):
        warn("Interrupted.")
        return INTERRUPTED
    except SystemExit:
        raise
    # Left alone, a crash exits 1 and reads as a failed gate. A panic in polars is not an Exception.
    except BaseException as error:
        if os.environ.get("TRACEKIT_DEBUG"):
            raise
        warn(f"tracekit crashed: {type(error).__name__}: {error}")
        warn("This is a bug. Set TRACEKIT_DEBUG=1 to see where.")
        return CRASHED
    return REFUSED
