"""Time whole processes. This one stays small, since a child's peak memory starts at its parent's."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.inputs import remove


@dataclass(frozen=True)
class Job:
    """A command, and what it writes, which is removed before each run."""

    command: Sequence[str | Path]
    writes: Path | None = None


@dataclass(frozen=True)
class Cost:
    """What a job took, and printed."""

    seconds: float
    cpu: float
    mib: float
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.mib:,.0f} MiB"


class Failed(Exception):
    """A job failed, or did not do the work that it was timed for."""


def once(job: Job) -> Cost:
    if job.writes:
        remove(job.writes)
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(job.command, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0), errors.seek(0)
        if process.returncode:
            command = " ".join(map(str, job.command))
            raise Failed(f"{command} ended with status {process.returncode}:\n{errors.read()[-2000:]}")
        mib = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        return Cost(seconds, usage.ru_utime + usage.ru_stime, mib, output.read())


def side_by_side(jobs: Sequence[Job], rounds: int) -> list[Cost]:
    """The jobs take turns, so that a busy spell falls on all. Gives median times and the highest memory."""
    turns = [[once(job) for job in jobs] for _ in range(rounds)]
    costs = []
    for job, runs in zip(jobs, zip(*turns, strict=True), strict=True):
        seconds, cpu = (statistics.median(getattr(run, name) for run in runs) for name in ("seconds", "cpu"))
        costs.append(Cost(seconds, cpu, max(run.mib for run in runs), runs[-1].output))
        words = " ".join(Path(word).name for word in job.command[1:])
        print(f"  {costs[-1]}, {cpu:.2f} s of CPU: {words}", file=sys.stderr)
    return costs
