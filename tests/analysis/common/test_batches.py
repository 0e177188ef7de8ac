"""However suites are cut into batches, and wherever those are analysed, the result has the same bytes."""

import os
import pickle
import threading

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tracekit
from tracekit.analysis import registry
from tracekit.analysis.common import batches
from tracekit.analysis.common.cache import cached
from tracekit.analysis.common.options import Options
from tracekit.analysis.common.runner import Analysis, Shown, run, run_to_show
from tracekit.analysis.common.selection import Selection
from tracekit.core import packing, workers
from tracekit.core.errors import UsageError


def logs(suites=3):
    """Only the first suite logs outputs, orders with these names, and numbers that are no error codes."""
    episodes, memories = [], []
    for number in range(suites):
        made = tracekit.simulate(tasks=20, runs=2, orders=2, gain=0.2, leniency=0.3, habit=0.5, seed=number)
        own = {"suite": pl.lit(f"suite {number}"), "order": f"of {number} " + pl.col("order")}
        episodes.append(
            made.episodes.with_columns(
                **own,
                task=f"{number}-" + pl.col("task"),
                output=pl.col("task") if number == 0 else pl.lit(None, pl.String),
                error=(pl.int_range(pl.len()) % 9 == 0) * (1.0 if number else 0.25),
            )
        )
        memories.append(made.memories.with_columns(**own, source_task=f"{number}-" + pl.col("source_task")))
    return [pl.concat(episodes), pl.concat(memories)]


def store_of(frames, folder):
    paths = [folder / f"{name}.parquet" for name in ("episodes", "memories")]
    for frame, path in zip(frames, paths, strict=True):
        frame.write_parquet(path)
    tracekit.ingest(paths, folder / "store")
    return folder / "store"


@pytest.fixture(scope="module")
def study():
    return tracekit.load(logs())


def assert_same(one, other):
    assert one.to_json() == other.to_json() and list(one.tables) == list(other.tables)
    for name, table in one.tables.items():
        assert_frame_equal(table, other.tables[name], check_exact=True)


@pytest.mark.slow
def test_one_batch_gives_what_one_for_each_suite_does_in_other_processes(study, monkeypatch):
    first = study.episodes.row(0, named=True)
    options = {"default_order": first["order"], "task": first["task"]}
    monkeypatch.setattr(batches, "cut", lambda sizes, cores: [list(sizes)])
    together = tracekit.report(study, **options)
    monkeypatch.setattr(batches, "cut", lambda sizes, cores: [[name] for name in sizes])
    monkeypatch.setattr(batches, "ALONE_SECONDS", None)
    monkeypatch.setattr(workers, "cores", lambda: 2)
    assert_same(tracekit.report(study, **options), together)


def test_suites_that_are_analysed_in_turn_and_wait_packed_give_the_same(study, monkeypatch):
    monkeypatch.setattr(workers, "cores", lambda: 1)
    together = tracekit.memory(study)
    monkeypatch.setattr(batches, "_MOST_SENT", 0)
    monkeypatch.setattr(packing, "_LEAST_ROWS", 1)
    assert_same(tracekit.memory(study), together)


@pytest.fixture
def threads(monkeypatch):
    """Every suite counts as a large one, on two cores."""
    monkeypatch.setattr(workers, "cores", lambda: 2)
    monkeypatch.setattr(batches, "_MOST_SENT", 0)
    monkeypatch.setattr(batches, "_LEAST_FOR_THREADS", 0)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"by": "group"}])
def test_analyses_side_by_side_give_what_they_do_in_turn(study, options, request):
    in_turn = tracekit.report(study, **options)
    request.getfixturevalue("threads")
    assert_same(tracekit.report(study, **options), in_turn)


def test_what_two_threads_ask_for_at_once_is_worked_out_once(threads):
    both, second, workers_of = threading.Barrier(2, timeout=30), threading.Event(), []

    @cached
    def shared(suite):
        workers_of.append(threading.get_ident())
        if len(workers_of) > 1:
            second.set()
        second.wait(0.2)
        return len(workers_of)

    def ask(suite, out):
        both.wait()
        out.estimate("calls", shared(suite), n=1, method="")

    study = tracekit.load(pl.DataFrame({"task": ["t"], "truth": 1}))
    found = run([Analysis(name, ask, {}) for name in "ab"], study, {}).estimates
    assert found["analysis", "value"].rows() == [("a", 1), ("b", 1)]


@pytest.mark.parametrize("place", [0, 1])
def test_a_refusal_in_either_thread_reaches_the_caller(threads, place):
    def refuse(suite, out):
        raise UsageError("Not with these logs.")

    analyses = [Analysis(f"a{n}", refuse if n == place else process, {}) for n in range(2)]
    with pytest.raises(UsageError, match="Not with these logs"):
        run(analyses, tracekit.load(pl.DataFrame({"task": ["t"], "truth": 1})), {})


@pytest.mark.slow
def test_only_the_shown_suites_get_curves_and_nothing_else_differs():
    study, analyses = tracekit.load(logs(9)), registry.analyses(*registry.NAMES)
    whole = run(analyses, study, {})
    found = run_to_show(analyses, study, {}, Shown(1, lambda _: ["suite 4", "suite 0"]), with_texts=True)
    assert found.to_json() == whole.to_json() and found.tables.keys() == whole.tables.keys()
    narrowed = {name for name, table in whole.tables.items() if not found.tables[name].equals(table)}
    assert {"grade_curve", "corruption_curve", "learning_curve", "memory_growth"} <= narrowed
    for name in narrowed:
        assert_frame_equal(found.tables[name], whole.tables[name].filter(suite="suite 4"), check_exact=True)


def process(suite, out):
    out.estimate("process", os.getpid(), n=suite.selection.column("task").len(), method="")


@pytest.mark.slow
def test_workers_do_the_work_unless_it_cannot_be_pickled(monkeypatch):
    monkeypatch.setattr(workers, "cores", lambda: 2)
    monkeypatch.setattr(batches, "ALONE_SECONDS", None)
    study = tracekit.load(pl.DataFrame({"suite": list("abc"), "task": "t", "truth": 1}))
    found = run([Analysis("where", process, {})], study, {}).estimates
    assert os.getpid() not in found["value"].to_list() and found["n"].to_list() == [1, 1, 1]
    found = run([Analysis("where", lambda suite, out: process(suite, out), {})], study, {}).estimates
    assert found["value"].to_list() == [os.getpid()] * 3


@pytest.mark.slow
def test_a_pickled_batch_holds_its_own_rows_or_none_of_a_store(study, tmp_path):
    def sent(study, names):
        return pickle.dumps(batches.narrowed(Selection(study, Options()), names))

    assert set(pickle.loads(sent(study, ["suite 1"])).column("suite")) == {"suite 1"}
    tasks = [study.episodes.filter(suite=name)["task"][0].encode() for name in ("suite 1", "suite 2")]
    assert [task in sent(study, ["suite 1"]) for task in tasks] == [True, False]
    stored = sent(tracekit.load(store_of(logs(), tmp_path)), ["suite 1"])
    assert tasks[0] not in stored and set(pickle.loads(stored).column("suite")) == {"suite 1"}


@pytest.mark.parametrize("cores", [1, 2, 8])
def test_every_suite_is_in_one_batch_in_order(cores):
    sizes = {str(suite): suite * 7919 % 100_000 for suite in range(50)}
    assert [name for batch in batches.cut(sizes, cores) for name in batch] == list(sizes)
