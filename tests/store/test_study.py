import polars as pl
import pytest

import tracekit
from tests.ingestion.logs import write
from tests.ingestion.test_forms import FULL


@pytest.fixture
def study():
    return tracekit.load(pl.DataFrame(FULL), set={"arm": "<b>"})


def test_sql_joins_tables_and_sees_extra_fields(study):
    query = "SELECT e.task, level, kind FROM episodes e JOIN retrievals r USING (run_key, task, attempt)"
    assert study.sql(query + " JOIN memories m USING (run_key, memory_id)").rows() == [("007", 3, "tip")]
    assert study.sql("SELECT * FROM episodes").equals(study.episodes)
    assert study.sql("SELECT a.task, b.task FROM episodes a, episodes b").shape == (9, 2)
    assert (
        study.sql("SELECT max(started_at) - '2025-03-01 09:00Z'::TIMESTAMPTZ FROM episodes").item().seconds
        == 3600
    )
    assert study.sql("SHOW TABLES").height == 7


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("DELETE FROM episodes", "read-only"),
        ("SELECT 1; SELECT 2", "one SELECT"),
        ("", "one SELECT"),
        ("COPY (SELECT 1) TO '{folder}/out.csv'", "read-only"),
        ("EXPLAIN ANALYZE COPY (SELECT 1) TO '{folder}/out.csv'", "cannot read or write files"),
        ("SELECT * FROM read_csv('{folder}/own.csv')", "cannot read or write files"),
        ("SELECT * FROM episode", "The tables are runs"),
        ("SELECT order FROM runs", "double quotes"),
        ("SELECT thruth FROM episodes", "truth"),
    ],
)
def test_sql_refusals(study, tmp_path, query, message):
    write(tmp_path / "own.csv", "a\n1\n")
    with pytest.raises(tracekit.TracekitError, match=message):
        study.sql(query.format(folder=tmp_path))
    assert not (tmp_path / "out.csv").exists()


def test_a_study_shows_itself_and_logged_text_stays_text(study):
    assert repr(study).startswith("<Study: 1 suite, 1 arm, 1 run, 3 episodes, 2 grades")
    assert "<td>&lt;b&gt;</td>" in study._repr_html_()
