"""Logs that cannot answer a question get an honest answer: no crash and no invented number."""

import polars as pl
import pytest

from tracekit import simulate
from tracekit.cli.commands import ANALYSES

ARM = pl.col("arm")
CASES = {
    "one arm": lambda log: log.filter(arm="memory"),
    "only the baseline": lambda log: log.filter(arm="baseline"),
    "one run": lambda log: log.filter(run="1"),
    "one task": lambda log: log.filter(task=log["task"][0]),
    "one episode": lambda log: log.tail(1),
    "all passes": lambda log: log.with_columns(truth=1.0, self_grade=pl.col("self_grade") * 0 + 1),
    "all failures": lambda log: log.with_columns(truth=0.0, self_grade=pl.col("self_grade") * 0),
    "no truth": lambda log: log.filter(arm="memory").drop("truth"),
    "truth for one arm": lambda log: log.with_columns(truth=pl.when(ARM == "baseline").then("truth")),
    "no shared tasks": lambda log: log.with_columns(task=ARM + pl.col("task")),
}


@pytest.fixture
def thin(tmp_path):
    def thin(case):
        log = simulate(tasks=30, gain=0.3, leniency=0.3).episodes.drop("retrieved")
        CASES[case](log).write_ndjson(tmp_path / "log.jsonl")
        return "log.jsonl"

    return thin


def rows(result, part, **where):
    return [row for row in result[part] if where.items() <= row.items()]


@pytest.mark.parametrize("case", CASES)
def test_no_verdict_is_invented(run, thin, case):
    result = run("report", thin(case), "--json").json()
    assert not {"improves", "harms"} & {row["code"] for row in result["findings"]}
    assert result["skipped"] and all(row["needs"] for row in result["skipped"])
    assert [row for row in result["estimates"] if row["low"] is not None and row["low"] == row["high"]] == []
    assert run("report", "log.jsonl", "--require", "improves").status in (1, 2)


@pytest.mark.parametrize("case", CASES)
def test_every_view_can_be_shown(run, thin, tmp_path, case):
    log = thin(case)
    for command in [*([name] for name in ANALYSES), ["report", "-o", "r.html"], ["report", "-o", "r.md"]]:
        done = run(*command, log)
        assert done.status == 0 and done.out.strip(), (command, done.err)
        assert not {"nan", "+nan", "nan%", "inf", "+inf", "-inf", "None"} & set(done.out.split()), done.out
    assert (tmp_path / "r.html").stat().st_size and (tmp_path / "r.md").stat().st_size


@pytest.mark.parametrize("case", ["one arm", "no truth", "truth for one arm", "no shared tasks"])
def test_with_nothing_to_compare_the_gain_is_skipped(run, thin, case):
    result = run("compare", thin(case), "--json").json()
    assert rows(result, "skipped", analysis="compare")
    assert not rows(result, "estimates", metric="gain")


def test_one_run_gives_a_gain_but_no_verdict_and_no_spread(run, thin):
    result = run("report", thin("one run"), "--json").json()
    assert rows(result, "estimates", metric="gain")
    assert rows(result, "findings", code="unreplicated")
    assert not rows(result, "estimates", metric="run_sd")


def test_all_passes_is_inconclusive_and_says_nothing_of_leniency(run, thin):
    result = run("report", thin("all passes"), "--json").json()
    assert {row["value"] for row in rows(result, "estimates", metric="gain")} == {0}
    assert rows(result, "findings", code="inconclusive")
    assert not rows(result, "estimates", metric="leniency")


def test_self_grades_do_not_stand_in_for_truth(run, thin):
    result = run("report", thin("no truth"), "--json").json()
    assert not {"score", "bias", "leniency"} & {row["metric"] for row in result["estimates"]}
    assert any("truth" in row["needs"] for row in result["skipped"])
