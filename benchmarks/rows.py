"""What is measured, and against what."""

import json
import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.inputs import EVAL, HERE, PUBLIC_LOGS, inspect_python, released, simulated
from benchmarks.measure import Cost, Failed, Job, side_by_side

CONVERSION = "polars `scan_ndjson` to `sink_parquet`"
GIB = 1024


@dataclass(frozen=True)
class Line:
    """One figure of the table. Lower is better, and a value above `limit` is a regression."""

    work: str
    against: str
    value: float
    unit: str = "×"
    limit: float = math.inf


@dataclass(frozen=True)
class Bench:
    """One run's settings."""

    scratch: Path
    rounds: int

    def tracekit(self, *words: str | Path, writes: Path | None = None) -> Job:
        return Job([sys.executable, "-m", "tracekit", *words], writes)

    def ingest(self, logs: Path, store: str = "store", *, fresh: bool = True) -> Job:
        path = self.scratch / store
        return self.tracekit("ingest", logs, "--store", path, "--json", writes=path if fresh else None)

    def report(self, *logs: Path) -> Job:
        page = self.scratch / "report.html"
        return self.tracekit("report", *logs, "-o", page, writes=page)

    def against_release(self, work: str, job: Job, *, limit: float, rounds: int) -> Line:
        python, _, _, *words = job.command
        old = Job(["env", f"PYTHONPATH={released()}", python, "-P", "-m", "tracekit", *words], job.writes)
        ours, theirs = side_by_side([job, old], rounds)
        return ratio(work, ours, "Release 0.1.0", theirs, limit)

    def bare(self, script: str, logs: Path, *, parquet: bool = True) -> Job:
        command = [sys.executable, HERE / "yardsticks" / f"{script}.py", logs]
        table = self.scratch / "bare.parquet"
        return Job([*command, table], table) if parquet else Job(command)


def ratio(work: str, ours: Cost, against: str, theirs: Cost, limit: float = math.inf) -> Line:
    return Line(f"{work}: {ours}", f"{against}: {theirs}", ours.seconds / theirs.seconds, limit=limit)


def check_rows(ingest: Cost, **wanted: int) -> None:
    """A quick ingest counts only if it read everything."""
    rows = json.loads(ingest.output)["rows"]
    if any(rows[table] != count for table, count in wanted.items()):
        raise Failed(f"The store holds {rows}; expected {wanted}.")


def inspect(bench: Bench) -> Iterator[Line]:
    log = simulated(EVAL)
    ours, bare = side_by_side([bench.ingest(log), bench.bare("unzip", log)], bench.rounds)
    (theirs,) = side_by_side([Job([inspect_python(), HERE / "yardsticks" / "messages_df.py", log])], 1)
    for other in (bare, theirs):
        check_rows(ours, episodes=2000, steps=int(other.output))
    work = f"Ingest an Inspect `.eval` of 2,000 samples and {int(bare.output):,} messages"
    yield ratio(work, ours, "Inspect's `messages_df`", theirs, limit=1 / 8)
    yield Line("Its peak memory", "That of `messages_df`", ours.mib / theirs.mib, limit=0.5)
    yield ratio("The same ingest", ours, "Unzip, parse, write Parquet", bare)


def native(bench: Bench) -> Iterator[Line]:
    for name, kind in (("1m.jsonl", "ids"), ("1m-objects.jsonl", "objects")):
        logs = simulated(name)
        ours, bare = side_by_side([bench.ingest(logs), bench.bare("convert", logs)], bench.rounds)
        check_rows(ours, episodes=10**6, retrievals=4 * 10**6)
        work = f"Ingest 1M episodes, 4 retrievals each as {kind}"
        yield ratio(work, ours, CONVERSION, bare, limit=3)


def report(bench: Bench) -> Iterator[Line]:
    logs = simulated("1m.jsonl")
    ours, bare = side_by_side([bench.report(logs), bench.bare("convert", logs)], bench.rounds)
    yield ratio("HTML report from the 1M log", ours, "The same conversion", bare, limit=9)
    yield Line("Its peak memory", "", ours.mib, " MiB", limit=2 * GIB)
    yield Line("Its page", "", (bench.scratch / "report.html").stat().st_size / 1e6, " MB", limit=10)


def suites(bench: Bench) -> Iterator[Line]:
    logs = simulated("600-suites.jsonl")
    jobs = [bench.tracekit("compare", logs), bench.bare("convert", logs)]
    ours, bare = side_by_side(jobs, bench.rounds)
    yield ratio("`compare` on 1M episodes over 600 suites", ours, "Their conversion", bare, limit=15)


def ingest_10m(bench: Bench) -> Iterator[Line]:
    logs = simulated("10m.jsonl")
    jobs = [bench.ingest(simulated("1m.jsonl"), "small"), bench.ingest(logs), bench.ingest(logs, fresh=False)]
    small, large, again = side_by_side(jobs, bench.rounds)
    check_rows(large, episodes=10**7, retrievals=4 * 10**7)
    if [source["status"] for source in json.loads(again.output)["sources"]] != ["unchanged"]:
        raise Failed("The second ingest changed the store.")
    yield ratio("Ingest 10M episodes", large, "1M", small, limit=11)
    yield Line("Its peak memory", "", large.mib, " MiB", limit=2 * GIB)
    yield ratio("Ingest them again, unchanged", again, "The first ingest", large, limit=0.1)


def report_10m(bench: Bench) -> Iterator[Line]:
    jobs = [bench.report(simulated(name)) for name in ("1m.jsonl", "10m.jsonl")]
    small, large = side_by_side(jobs, bench.rounds)
    yield ratio("HTML report from the 10M log", large, "1M", small, limit=11)
    yield Line("Its peak memory", "", large.mib, " MiB", limit=4 * GIB)


def real(bench: Bench) -> Iterator[Line]:
    if not all(path.exists() for path in PUBLIC_LOGS):
        raise Failed("The public logs are not at ../shared/data.")
    # File by file, since the release refuses one of the folders.
    logs = sorted(log for folder in PUBLIC_LOGS for log in folder.rglob("*.json.gz"))
    job, work = bench.report(*logs), "Real logs of Continual Learning Bench to a page"
    yield bench.against_release(work, job, limit=1 / 2, rounds=3 * bench.rounds)
    ours, bare = side_by_side(
        [job, Job([sys.executable, HERE / "yardsticks" / "gunzip.py", *PUBLIC_LOGS])], 1
    )
    yield ratio("The same", ours, "Unzip and parse, on one core", bare)


def demo(bench: Bench) -> Iterator[Line]:
    job = bench.report(HERE.parent / "sample_traces" / "recorded")
    yield bench.against_release("The report of `make demo`", job, limit=1 / 1.3, rounds=3 * bench.rounds)


def many_suites(bench: Bench) -> Iterator[Line]:
    job = bench.report(simulated("200-suites.jsonl"))
    yield bench.against_release("A full report on 200 suites", job, limit=1 / 2.5, rounds=bench.rounds)


def many_runs(bench: Bench) -> Iterator[Line]:
    few, many = side_by_side([bench.ingest(simulated(f"{runs}-runs")) for runs in (400, 4000)], bench.rounds)
    check_rows(many, runs=4000, memories=80_000)
    yield ratio("Ingest 4,000 runs with memories", many, "400", few, limit=5)


def playbook(bench: Bench) -> Iterator[Line]:
    (ours,) = side_by_side([bench.report(simulated("playbook.jsonl"))], 1)
    work = f"Peak memory of a report where 15,000 episodes each retrieve 500 notes ({ours.seconds:.1f} s)"
    yield Line(work, "", ours.mib, " MiB", limit=1.2 * GIB)
    names = ("playbook", "short-playbook")
    side_by_side([bench.ingest(simulated(f"{name}.jsonl"), name) for name in names], 1)
    long, short = side_by_side([bench.report(bench.scratch / name) for name in names], bench.rounds)
    yield ratio("That report, from a store", long, "With 50 notes, a tenth of the retrievals", short, limit=2)


def csvs(bench: Bench) -> Iterator[Line]:
    (ours,) = side_by_side([bench.ingest(simulated("small-csvs"))], bench.rounds)
    check_rows(ours, episodes=20_000)
    yield Line("Ingest 1,000 small CSV files, with start-up", "", ours.seconds, " ms each", limit=2)


def files(bench: Bench) -> Iterator[Line]:
    for name, kind, limit in (
        ("harbor-trials", "Harbor results", 2),
        ("native-trials", "native files of one episode", math.inf),
    ):
        logs = simulated(name)
        jobs = [bench.ingest(logs), *(bench.bare("parse_files", logs, parquet=one) for one in (False, True))]
        ours, parsed, written = side_by_side(jobs, 3 * bench.rounds)
        check_rows(ours, episodes=int(parsed.output))
        yield ratio(f"Ingest 10,000 {kind}", ours, "A loop of `json.load`", parsed, limit)
        yield ratio("The same ingest", ours, "That loop, then a Parquet write", written)


def start(bench: Bench) -> Iterator[Line]:
    jobs = [bench.tracekit("--help"), Job([sys.executable, "-c", "import polars"])]
    ours, bare = side_by_side(jobs, 3 * bench.rounds)
    yield ratio("`tracekit --help`", ours, '`python -c "import polars"`', bare, limit=1)


def _scaling(module: str, rounds: int) -> Iterator[tuple[float, str]]:
    """These time one call from inside, since start-up would hide how it grows. Each prints seconds first."""
    jobs = [Job([sys.executable, "-m", f"benchmarks.{module}", str(size)]) for size in (10_000, 100_000)]
    for cost in side_by_side(jobs, rounds):
        seconds, _, rest = cost.output.strip().partition(" ")
        yield float(seconds), f"{float(seconds):.2f} s of CPU{rest and ', '}{rest}"


def memories(bench: Bench) -> Iterator[Line]:
    (small, of_small), (large, of_large) = _scaling("memory_scaling", 1)
    yield Line(f"`memory` on a bank of 100,000: {of_large}", f"10,000: {of_small}", large / small, limit=12)


def owners(bench: Bench) -> Iterator[Line]:
    jobs = [Job([sys.executable, "-m", "benchmarks.owners", str(count)]) for count in (20_000, 1)]
    many, one = (float(cost.output) for cost in side_by_side(jobs, 1))
    work = f"`report` on a deployment of 1M episodes from 20,000 owners: {many:.1f} s of CPU"
    yield Line(work, f"One owner: {one:.1f} s of CPU", many / one, limit=2)


def snapshots(bench: Bench) -> Iterator[Line]:
    (small, of_small), (large, of_large) = _scaling("snapshots", 1)
    yield Line(f"Follow rewordings among 100,000 items: {of_large}", f"10,000: {of_small}", large / small)


ROWS: dict[str, Callable[[Bench], Iterator[Line]]] = {
    row.__name__.replace("_", "-"): row
    for row in (
        *(real, demo, report, report_10m, suites, many_suites, playbook, memories, owners, start),
        *(inspect, native, ingest_10m, many_runs, files, csvs, snapshots),
    )
}
