"""The command works out no curves that its outputs do not show, and those outputs are as the library's."""

import polars as pl
import pytest

import tracekit
from tracekit import render
from tracekit.analysis.common import batches

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def suites(tmp_path_factory):
    """Nine simulated suites. The last improves most, so the shown ones are not the first."""
    path = tmp_path_factory.mktemp("suites") / "logs.parquet"
    made = (
        tracekit.simulate(tasks=50, runs=2, orders=2, gain=0.04 * n, leniency=0.4, seed=n) for n in range(9)
    )
    pl.concat(one.episodes.with_columns(suite=pl.lit(f"s{n}")) for n, one in enumerate(made)).write_parquet(
        path
    )
    return path


@pytest.mark.parametrize("name", ["report.html", "report.md"])
def test_a_report_on_many_suites_has_the_same_bytes(run, suites, name, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "are_a_small_part", lambda sizes, count: True)
    result, folders = tracekit.report(tracekit.load(suites)), [tmp_path / "library", tmp_path / "command"]
    for folder in folders:
        folder.mkdir()
    result.save(folders[0] / name)
    assert run("report", suites, "-o", folders[1] / name).out.strip() == render.verdict(result).strip()
    expected, found = ({one.name: one.read_bytes() for one in folder.rglob("*.*")} for folder in folders)
    assert found.keys() == expected.keys() and [key for key in found if found[key] != expected[key]] == []


@pytest.mark.parametrize("name", ["order", "learning", "inflation", "memory"])
def test_the_terminal_shows_nothing_that_comes_from_a_curve(run, suites, name):
    result = getattr(tracekit, name)(tracekit.load(suites), suite="s8")
    assert run(name, suites, "--suite", "s8").out.strip() == repr(result).strip()
