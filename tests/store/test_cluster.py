"""On a real Dask scheduler and workers, all on loopback, ingests and analyses give what local ones do."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest

import tracekit
from tests.analysis.common import test_batches
from tests.ingestion.files.test_remote import bucket, endpoint  # noqa: F401
from tests.ingestion.logs import contents, episodes, write
from tests.ingestion.readers.harness_logs import SAMPLES
from tests.ingestion.rows.test_forms import FULL
from tests.store.dask_node import own_address
from tracekit.analysis.common import batches
from tracekit.cli import main
from tracekit.core.errors import InputError, UsageError
from tracekit.store import cluster, ingesting

distributed = pytest.importorskip("distributed")

ON_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Nodes(ExitStack):
    """A scheduler and its workers, which end with this."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.scheduler = self.start("scheduler", "--port", "0")
        self.address = self.said(self.scheduler, r"Scheduler at: +(\S+)")

    def start(self, *args, **env):
        command = [sys.executable, Path(__file__).with_name("dask_node.py"), *args, *ON_LOOPBACK]
        env = os.environ | env | {"DASK_TEMPORARY_DIRECTORY": str(self.folder)}
        process = self.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=env))
        self.callback(process.kill)
        return process

    def said(self, process, pattern):
        lines = []
        for line in process.stderr:
            lines.append(line)
            if found := re.search(pattern, line):
                threading.Thread(target=process.stderr.read, daemon=True).start()
                return found[1]
        pytest.fail("".join(lines))

    def worker(self, **env):
        process = self.start("worker", self.address, "--no-nanny", "--nthreads", "1", **env)
        self.said(process, r"Registered to: +(\S+)")
        return process


@pytest.fixture(autouse=True)
def client_on_loopback(monkeypatch):
    monkeypatch.setattr("distributed.utils._get_ip", own_address)


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    with Nodes(tmp_path_factory.mktemp("dask")) as nodes:
        nodes.worker()
        yield nodes


@pytest.fixture
def logs(tmp_path):
    """Plain logs, small ones enough to be packed, a group, a series, and a file that is no log."""
    write(tmp_path / "logs" / "full.jsonl", FULL)
    for run in range(6):
        write(tmp_path / "logs" / "a" / f"{run}.jsonl", episodes("abc", run=run, grades={"judge": run % 2}))
    shutil.copytree(SAMPLES / "harbor", tmp_path / "logs" / "harbor")
    shutil.copytree(SAMPLES / "notes", tmp_path / "logs" / "notes")
    for run in range(40):
        write(tmp_path / "logs" / "small" / f"{run}.csv", episodes(arm="small", run=run))
    write(tmp_path / "logs" / "settings.json", [{"temperature": 0}])
    return tmp_path / "logs"


def on_disk(store):
    return {path.relative_to(store): path.is_file() and path.read_bytes() for path in store.rglob("*")}


def assert_as_local(paths, folder, scheduler):
    spread = tracekit.ingest(paths, folder / "spread", scheduler=scheduler)
    local = tracekit.ingest(paths, folder / "local")
    assert (spread.sources, spread.rows, spread.notes) == (local.sources, local.rows, local.notes)
    assert on_disk(folder / "spread") == on_disk(folder / "local")
    return spread


def test_a_worker_that_is_killed_midway_changes_no_byte_of_the_store(nodes, logs, tmp_path):
    doomed = nodes.worker(DIE_IF=str(logs))
    assert assert_as_local(logs, tmp_path, nodes.address).rows["episodes"] > 100
    assert doomed.poll() == -signal.SIGKILL
    write(logs / "small" / "7.csv", episodes("xyz", arm="small", run=7))
    again = assert_as_local(logs, tmp_path, nodes.address)
    assert [one.status for one in again.sources if one.status != "unchanged"] == ["replaced"]


@pytest.mark.slow
def test_a_worker_that_is_killed_midway_changes_no_byte_of_a_report(nodes, tmp_path):
    episodes, memories = test_batches.logs(suites=4)
    labels = episodes.select("suite", "arm", "order", "run", "task", "truth").gather_every(2)
    study = tracekit.load(test_batches.store_of([episodes.drop("truth"), memories], tmp_path), truth=labels)
    options = {"rule": {"short": lambda text: len(text) < 90}}
    doomed = nodes.worker(DIE_ANALYSING_IF=str(tmp_path))
    # The scheduler may give all four suites to other workers. The report with the kill is the one checked.
    for _ in range(10):
        spread = tracekit.report(study, scheduler=nodes.address, **options)
        if doomed.poll() is not None:
            break
    assert doomed.poll() == -signal.SIGKILL
    assert spread.estimates.filter(metric="gain").drop_nulls("suite")["suite"].n_unique() == 4
    test_batches.assert_same(spread, tracekit.report(study, **options))
    with pytest.raises(UsageError, match="--cluster position: task"):
        tracekit.compare(study, scheduler=nodes.address, cluster="position")


@pytest.mark.slow
def test_a_page_that_shows_few_of_many_suites_is_the_same_from_a_cluster(nodes, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "are_a_small_part", lambda sizes, count: True)
    store, pages = (
        test_batches.store_of(test_batches.logs(), tmp_path),
        [tmp_path / "a.html", tmp_path / "b.html"],
    )
    tracekit.report(tracekit.load(store)).save(pages[0])
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["report", str(store), "--scheduler", nodes.address, "-o", str(pages[1])])
    assert pages[0].read_bytes() == pages[1].read_bytes()


def test_an_analysis_of_logs_that_are_not_one_store_is_refused(tmp_path):
    write(tmp_path / "a.jsonl", episodes(arm="a"))
    write(tmp_path / "b.jsonl", episodes(arm="b"))
    tracekit.ingest(tmp_path / "a.jsonl", tmp_path / "store")
    for paths in (tmp_path / "a.jsonl", [tmp_path / "store", tmp_path / "b.jsonl"]):
        with pytest.raises(UsageError, match=r"analyses one store.*tracekit ingest LOGS"):
            tracekit.compare(tracekit.load(paths), scheduler="tcp://127.0.0.1:port")


def test_a_bad_log_is_refused_as_it_is_locally(nodes, logs, tmp_path):
    write(logs / "a" / "3.jsonl", episodes(truth="maybe"))
    refusals = set()
    for scheduler in (None, nodes.address):
        with pytest.raises(InputError, match=r"3\.jsonl, line 1") as refusal:
            tracekit.ingest(logs, tmp_path / "store", scheduler=scheduler)
        refusals.add(str(refusal.value))
    assert len(refusals) == 1 and not (tmp_path / "store").exists()


def test_a_worker_that_does_not_see_the_store_is_named(nodes, logs, tmp_path, monkeypatch):
    spread = cluster.Cluster.map

    def elsewhere(self, folder, *args):
        return spread(self, tmp_path / "unmounted" / "_tracekit" / folder.name, *args)

    monkeypatch.setattr(cluster, "VISIBLE_SECONDS", 0)
    monkeypatch.setattr(cluster.Cluster, "map", elsewhere)
    with pytest.raises(UsageError, match=r"worker tcp://127.* cannot write to the store .*unmounted\. Put"):
        tracekit.ingest(logs, tmp_path / "store", scheduler=nodes.address)


def test_a_worker_that_does_not_see_a_log_is_named(nodes, logs, tmp_path, monkeypatch):
    recover = ingesting.recover
    monkeypatch.setattr(ingesting, "recover", lambda *args: (shutil.rmtree(logs / "a"), recover(*args))[1])
    with pytest.raises(InputError, match=r"0\.jsonl: cannot be read.*worker tcp://127.*same path"):
        tracekit.ingest(logs, tmp_path / "store", scheduler=nodes.address)


def test_a_worker_with_another_version_is_refused(nodes, logs, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "__version__", "99")
    with pytest.raises(UsageError, match=f"has tracekit {tracekit.__version__}, and this is 99"):
        tracekit.ingest(logs, tmp_path / "store", scheduler=nodes.address)


def test_a_scheduler_with_no_workers_and_one_that_goes_away(logs, tmp_path, monkeypatch):
    with Nodes(tmp_path) as empty:
        monkeypatch.setattr(cluster, "NO_WORKER_SECONDS", 0.1)
        with pytest.raises(UsageError, match=r"no workers\. Start some: dask worker tcp"):
            tracekit.ingest(logs, tmp_path / "store", scheduler=empty.address)
        # Its tasks are handed over, and wait for a worker, when the scheduler dies.
        answers = iter([True])
        asked = cluster.Cluster._has_workers

        def has_workers(self):
            return next(answers, False) or (empty.scheduler.kill(), empty.scheduler.wait(), asked(self))[2]

        monkeypatch.setattr(cluster, "CONNECT_SECONDS", 2)
        monkeypatch.setattr(cluster.Cluster, "_has_workers", has_workers)
        with pytest.raises(UsageError, match="did not finish"):
            tracekit.ingest(logs, tmp_path / "store", scheduler=empty.address)
    assert not (tmp_path / "store").exists()


def test_refusals_before_any_work(logs, tmp_path, monkeypatch):
    def refused(message, store=tmp_path / "store", **options):
        with pytest.raises(UsageError, match=message):
            tracekit.ingest(logs, store, **options)

    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unheard.getsockname()[1]}"
        refused("No Dask scheduler answers at tcp://127", scheduler=address)
        refused("No Dask scheduler answers", scheduler="tcp://127.0.0.1:port")
        refused("expected an address", scheduler="")
        refused("Leave out --scheduler or --dry-run", scheduler=address, dry_run=True)
        refused("cannot be a URL", store="memory://store")
        monkeypatch.setitem(sys.modules, "distributed", None)
        refused(r"needs Dask.*\[dask\]", scheduler=address)
    assert not (tmp_path / "store").exists()


def test_workers_read_logs_from_s3(bucket, logs, tmp_path):  # noqa: F811
    shutil.rmtree(logs / "small")
    url = bucket.copy(logs)
    expected = contents(tracekit.load(logs))
    shutil.rmtree(logs)
    # A cluster of its own, since each worker must have the endpoint in its environment.
    with Nodes(tmp_path) as nodes:
        nodes.worker()
        assert_as_local(url, tmp_path, nodes.address)
    study = tracekit.load(tmp_path / "spread")
    assert contents(study) == expected
    assert study.episodes["source_file"].str.starts_with(url).all()
    # The other trials of the job are fetched again, and the group stays whole.
    again = tracekit.ingest(f"{url}/harbor/nightly/sort-file__z7Kq2", tmp_path / "spread")
    assert [one.status for one in again.sources] == ["unchanged"]
